package evacuate

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/rank"
)

// criticalPriority is that of system-cluster-critical. Users' own classes end at half of it.
const criticalPriority = 2_000_000_000

func isMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

func isDaemon(pod *corev1.Pod) bool { return controlledBy(pod, "DaemonSet") }

func controlledBy(pod *corev1.Pod, kind string) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == kind
}

// IsFinished is whether the pod has run to its end, and so takes up no room.
func IsFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isTerminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// isActive is whether a controller counts the pod as one of its replicas.
func isActive(pod *corev1.Pod) bool { return !isTerminating(pod) && !IsFinished(pod) }

func isCritical(pod *corev1.Pod) bool {
	return pod.Spec.Priority != nil && *pod.Spec.Priority >= criticalPriority
}

func hasRestarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses),
		func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 })
}

func isReady(pod *corev1.Pod) bool {
	_, ready := readySince(pod)
	return ready
}

func readySince(pod *corev1.Pod) (time.Time, bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.LastTransitionTime.Time, condition.Status == corev1.ConditionTrue && !isTerminating(pod)
		}
	}
	return time.Time{}, false
}

func byUID(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) }

// criticalLast is the order in which pods are evicted.
func criticalLast(a, b *corev1.Pod) int {
	return cmp.Or(rank.TrueFirst(isCritical(b), isCritical(a)), byUID(a, b))
}

func matching(pods []*corev1.Pod, keep func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !keep(pod) })
}
