package mark

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Due is the taint of a node whose instance is to be replaced, and the label by which such nodes are found.
const Due = "lifeboat/due"

const admittingAnnotation = "lifeboat/admitting"

// A pod that fits nowhere else must still find the node, so this only weighs with the scheduler.
// https://kubernetes.io/docs/concepts/scheduling-eviction/taint-and-toleration/
var dueTaint = corev1.Taint{Key: Due, Effect: corev1.TaintEffectPreferNoSchedule}

// SetDue keeps new pods off a node from which they would have to move again.
func SetDue(node *corev1.Node) {
	metav1.SetMetaDataLabel(&node.ObjectMeta, Due, "true")
	addTaint(node, dueTaint)
}

// ClearDue takes SetDue back, and what the drains for it have noted.
func ClearDue(node *corev1.Node) {
	delete(node.Labels, Due)
	delete(node.Annotations, movedAnnotation)
	delete(node.Annotations, admittingAnnotation)
	removeTaint(node, dueTaint)
}

// IsDue is whether the node has both the label and the taint.
func IsDue(node *corev1.Node) bool {
	return metav1.HasLabel(node.ObjectMeta, Due) && hasTaint(node, dueTaint)
}

// An AdmissionLock lets one writer at a time begin replacements. It is on a due node, and lapses with its invocation.
type AdmissionLock struct {
	Holder string
	Until  time.Time
}

func (l AdmissionLock) String() string {
	return l.Until.UTC().Format(time.RFC3339Nano) + " " + l.Holder
}

// Take leaves the node as it is while another holds the lock.
func (l AdmissionLock) Take(now time.Time) Mark {
	return func(node *corev1.Node) {
		text, _, _ := strings.Cut(node.Annotations[admittingAnnotation], " ")
		if until, _ := time.Parse(time.RFC3339Nano, text); IsDue(node) && !until.After(now) {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, admittingAnnotation, l.String())
		}
	}
}

// IsHeld is whether Take has succeeded.
func (l AdmissionLock) IsHeld(node *corev1.Node) bool {
	return node.Annotations[admittingAnnotation] == l.String()
}

// Release leaves another's lock.
func (l AdmissionLock) Release(node *corev1.Node) {
	if l.IsHeld(node) {
		delete(node.Annotations, admittingAnnotation)
	}
}
