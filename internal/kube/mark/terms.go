package mark

import (
	"encoding/json"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/deadline"
)

const (
	termsAnnotation = "lifeboat/drain"
	termsVersion    = 1

	leaseAnnotation       = "lifeboat/lease-ends"
	pausedAnnotation      = "lifeboat/paused"
	podSelectorAnnotation = "lifeboat/pod-selector"
	keepsReadyAnnotation  = "lifeboat/keeps-ready"
)

// Terms tell onlookers, and the job of another lane, what a queued job knows. They are a stored format.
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
	delete(node.Annotations, pausedAnnotation)
	if t.Paused {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, pausedAnnotation, "true")
	}
	t.Version = termsVersion
	t.Began = t.Began.UTC().Truncate(time.Second)
	t.Deadline = t.Deadline.UTC().Truncate(time.Second)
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

// HasTerms is whether a job has taken up the node.
func HasTerms(node metav1.Object) bool { return node.GetAnnotations()[termsAnnotation] != "" }

// A Drain is what one node's drain tells those of other nodes.
type Drain struct {
	// Moves leaves out the pods that nobody is moving, so that they hold up no sibling. It is nil for all.
	Moves labels.Selector
	// KeepsReady are pods that it keeps running, so that their siblings on other nodes may be evicted.
	KeepsReady []types.UID
	// LeaseEnds is zero unless an operator runs the drain. Nothing resumes such a drain if it is killed.
	LeaseEnds time.Time
}

// DrainOf reads a node's annotations.
func DrainOf(node metav1.Object) Drain {
	annotations := node.GetAnnotations()
	drain := Drain{LeaseEnds: timeOf(node, leaseAnnotation)}
	for uid := range strings.FieldsSeq(annotations[keepsReadyAnnotation]) {
		drain.KeepsReady = append(drain.KeepsReady, types.UID(uid))
	}
	if annotations[pausedAnnotation] != "" {
		drain.Moves = labels.Nothing()
	} else if text := annotations[podSelectorAnnotation]; text != "" {
		drain.Moves, _ = labels.Parse(text)
	}
	return drain
}

// HasLapsed is whether the operator's command has stopped renewing its lease.
func (d Drain) HasLapsed(now time.Time) bool { return !d.LeaseEnds.IsZero() && now.After(d.LeaseEnds) }

// KeepReady sets Drain.KeepsReady to these UIDs.
func KeepReady(pods []string) Mark {
	return func(node *corev1.Node) {
		delete(node.Annotations, keepsReadyAnnotation)
		if len(pods) > 0 && StageOf(node) == Draining {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, keepsReadyAnnotation, strings.Join(pods, " "))
		}
	}
}
