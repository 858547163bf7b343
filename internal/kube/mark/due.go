package mark

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Due is the taint of a node whose instance is to be replaced, and the label by which such nodes are found.
const Due = "lifeboat/due"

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
	removeTaint(node, dueTaint)
}

// IsDue is whether the node has both the label and the taint.
func IsDue(node *corev1.Node) bool {
	return metav1.HasLabel(node.ObjectMeta, Due) && hasTaint(node, dueTaint)
}
