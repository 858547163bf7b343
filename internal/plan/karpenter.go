package plan

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
)

// Beginnings are the ways to put a new hold on a pod, best first. Admission control may refuse any of them.
func (h Hold) Beginnings(pod *corev1.Pod, node *corev1.Node) []*corev1.Pod {
	plain := h.On(pod)
	// On a pod that has not started, Karpenter takes any duration for ever.
	if !mark.IsDisrupted(node) || pod.Status.StartTime == nil ||
		metav1.HasAnnotation(pod.ObjectMeta, KarpenterAnnotation) {
		return []*corev1.Pod{plain}
	}
	hidden := plain.DeepCopy()
	hideFromKarpenter(hidden)
	return []*corev1.Pod{hidden, plain}
}

// hideFromKarpenter keeps that from making room for a held pod as well as for its replacement.
// https://github.com/kubernetes-sigs/karpenter/issues/2452
func hideFromKarpenter(pod *corev1.Pod) { pod.Annotations[KarpenterAnnotation] = ageAtEndOfHold(pod) }

// isHiddenFromKarpenter tells lifeboat's value from an owner's.
func isHiddenFromKarpenter(pod *corev1.Pod) bool {
	value, isSet := pod.Annotations[KarpenterAnnotation]
	return isSet && wasHeld(pod) && pod.Status.StartTime != nil && value == ageAtEndOfHold(pod)
}

func ageAtEndOfHold(pod *corev1.Pod) string {
	return fmt.Sprint(max(1, HoldOf(pod).Ends.Unix()-pod.Status.StartTime.Unix()), "s")
}
