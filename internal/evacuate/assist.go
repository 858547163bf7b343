package evacuate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// otherDrainers are the taints of cluster-autoscaler, EKS managed node groups and Karpenter.
var otherDrainers = []string{"ToBeDeletedByClusterAutoscaler", "eks.amazonaws.com/nodegroup", "karpenter.sh/disrupted"}

// HasOtherDrainer is whether something else is about to evict the node's pods.
func HasOtherDrainer(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		// A node group's own name may serve as a taint for good, to keep the group for certain pods.
		ofNodeGroup := taint.Key == "eks.amazonaws.com/nodegroup"
		return slices.Contains(otherDrainers, taint.Key) && taint.Effect == corev1.TaintEffectNoSchedule && (!ofNodeGroup || taint.Value == "unschedulable")
	})
}

// IsFree is whether no drain of lifeboat's has the node.
func IsFree(node *corev1.Node) bool { return node.Labels[leavingKey] == "" || IsAssisted(node) }

// IsAssisted is whether the node is labelled only so that its released pods can be found.
func IsAssisted(node *corev1.Node) bool { return node.Labels[leavingKey] == string(assisted) }

// Assist labels another drainer's node. It neither cordons nor taints.
func Assist(node *corev1.Node) {
	if IsFree(node) {
		metav1.SetMetaDataLabel(&node.ObjectMeta, leavingKey, string(assisted))
	}
}

// needsAssistance is whether a surge would free the pod from a budget that holds it.
func (v view) needsAssistance(pod *corev1.Pod, w *workload) bool {
	return waitRequest(pod, v.now) == "" && !w.retires(pod) && v.whyNotSurge(pod, w) == "" && v.exhaustedBudget(pod) != ""
}
