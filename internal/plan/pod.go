package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/rank"
)

// criticalPriority is that of system-cluster-critical. Users' own classes end at half of it.
const criticalPriority = 2_000_000_000

// Name is the pod's, with its namespace.
func Name(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// IsControlledBy is whether the pod's controller is of that kind.
func IsControlledBy(pod *corev1.Pod, kind string) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == kind
}

// IsDaemon is whether the pod is a DaemonSet's.
func IsDaemon(pod *corev1.Pod) bool { return IsControlledBy(pod, "DaemonSet") }

// IsFinished is whether the pod has run to its end, and so takes up no room.
func IsFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isTerminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// isActive is whether a controller counts the pod as one of its replicas.
func isActive(pod *corev1.Pod) bool { return !isTerminating(pod) && !IsFinished(pod) }

// IsCritical is whether the pod has one of the system's own priority classes.
// https://kubernetes.io/docs/tasks/administer-cluster/guaranteed-scheduling-critical-addon-pods/
func IsCritical(pod *corev1.Pod) bool { return ptr.Deref(pod.Spec.Priority, 0) >= criticalPriority }

func createdSince(pod *corev1.Pod, t time.Time) bool {
	return !pod.CreationTimestamp.Time.Before(t.Truncate(time.Second))
}

// GracePeriodOf is how long the pod may take to stop.
func GracePeriodOf(pod *corev1.Pod) time.Duration {
	grace := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	// A year is as good as for ever, and cannot overflow.
	return seconds(int32(min(grace, 365*24*60*60)))
}

func hasRestarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses),
		func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 })
}

func isReady(pod *corev1.Pod) bool {
	_, ready := ReadySince(pod)
	return ready
}

// ReadySince reports whether the pod serves, and since when.
func ReadySince(pod *corev1.Pod) (time.Time, bool) {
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
	return cmp.Or(rank.TrueFirst(IsCritical(b), IsCritical(a)), byUID(a, b))
}

func matching(pods []*corev1.Pod, keep func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !keep(pod) })
}

func count(pods []*corev1.Pod, keep func(*corev1.Pod) bool) int { return len(matching(pods, keep)) }
