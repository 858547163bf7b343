package evacuate

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/deadline"
)

const (
	termsAnnotation = "lifeboat/drain"
	termsVersion    = 1
)

// Terms tell onlookers what a queued job knows. They are a stored format, and no step depends on them.
type Terms struct {
	Version int       `json:"version"`
	Cause   string    `json:"cause"`
	Began   time.Time `json:"began"`
	// Deadline is when the machine goes if Regardless is set, and else when the drain is given up.
	Deadline     time.Time `json:"deadline"`
	Regardless   bool      `json:"regardless,omitempty"`
	Urgent       bool      `json:"urgent,omitempty"`
	Paused       bool      `json:"paused,omitempty"`
	SurgeSeconds int       `json:"surgeTimeoutSeconds"`
	// Notices are missing from the terms that the first release wrote.
	Notices deadline.Notices `json:"notices,omitempty"`
}

// Declare is a mark that writes the terms on the node. A drain began with the first of its jobs that got there.
func (t Terms) Declare(node *corev1.Node) {
	if before, found := TermsOf(node); found {
		t.Began = before.Began
	}
	if delete(node.Annotations, pausedAnnotation); t.Paused {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, pausedAnnotation, "true")
	}
	t.Version, t.Began, t.Deadline = termsVersion, t.Began.UTC().Truncate(time.Second), t.Deadline.UTC().Truncate(time.Second)
	if text, err := json.Marshal(t); err == nil {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, termsAnnotation, string(text))
	}
}

// TermsOf reports whether the node has any that this lifeboat can read.
func TermsOf(node *corev1.Node) (t Terms, found bool) {
	if err := json.Unmarshal([]byte(node.Annotations[termsAnnotation]), &t); err != nil || t.Version != termsVersion {
		return Terms{}, false
	}
	return t, true
}

// StageOf is empty for a node that no drain has marked.
func StageOf(node *corev1.Node) Stage { return Stage(node.Labels[leavingKey]) }
