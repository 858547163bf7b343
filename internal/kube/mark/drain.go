package mark

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

const (
	leaseAnnotation       = "lifeboat/lease-ends"
	pausedAnnotation      = "lifeboat/paused"
	podSelectorAnnotation = "lifeboat/pod-selector"
	keepsReadyAnnotation  = "lifeboat/keeps-ready"
)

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
	if IsPaused(node) {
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

// Pause says whether the node's group has the emergency stop.
func Pause(isPaused bool) Mark {
	return whileLeaving(func(node *corev1.Node) {
		if delete(node.Annotations, pausedAnnotation); isPaused {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, pausedAnnotation, "true")
		}
	})
}

// IsPaused reads Pause.
func IsPaused(node metav1.Object) bool { return node.GetAnnotations()[pausedAnnotation] != "" }
