package mark

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// excludedByLifeboat tells our label from one that the node always had. Load balancers ignore the value.
	excludedByLifeboat = "lifeboat"
	// excludedAnnotation is when a drain set the label, or found it set.
	excludedAnnotation = "lifeboat/excluded-at"
)

// ExcludeFromBalancers has the cluster's load balancers deregister a node. Under
// externalTrafficPolicy: Local that cuts off its pods, so it must come after the surge.
// https://kubernetes.io/docs/reference/labels-annotations-taints/
func ExcludeFromBalancers(now time.Time) Mark {
	return whileLeaving(func(node *corev1.Node) {
		if ExcludedAt(node).IsZero() {
			setTime(node, excludedAnnotation, now)
		}
		if !metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
			metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, excludedByLifeboat)
		}
	})
}

// Readmit leaves a label that is someone else's.
func Readmit(node *corev1.Node) {
	if delete(node.Annotations, excludedAnnotation); IsExcluded(node) {
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	}
}

// IsExcluded is whether a drain has taken the node out of load balancers, and so has little left to do there.
func IsExcluded(node metav1.Object) bool {
	return node.GetLabels()[corev1.LabelNodeExcludeBalancers] == excludedByLifeboat
}

// ExcludedAt is zero unless a drain knows the node to be out of load balancers. The node may be nil.
func ExcludedAt(node *corev1.Node) time.Time {
	if node == nil || !metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		return time.Time{}
	}
	return timeOf(node, excludedAnnotation)
}
