package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	klog "k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// These are the priorities of system-cluster-critical and system-node-critical. Users' own classes end at half.
const criticalPriority, nodeCriticalPriority = 2_000_000_000, 2_000_001_000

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
	return seconds(int32(min(grace, forEver)))
}

// forEver is a year in seconds, which cannot overflow.
const forEver = 365 * 24 * 60 * 60

// toleratedSilence is how long Kubernetes leaves the pod on an unreachable node.
// https://kubernetes.io/docs/concepts/scheduling-eviction/taint-and-toleration/#taint-based-evictions
func toleratedSilence(pod *corev1.Pod) time.Duration {
	taint := &corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}
	for _, t := range pod.Spec.Tolerations {
		if t.ToleratesTaint(klog.Logger{}, taint, false) {
			return seconds(int32(min(max(0, ptr.Deref(t.TolerationSeconds, forEver)), forEver)))
		}
	}
	return 0
}

func containersOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func hasRestarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(containersOf(pod), func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 })
}

func isReady(pod *corev1.Pod) bool {
	_, ready := ReadySince(pod)
	return ready
}

// conditionOf is zero if the pod has none of that type.
func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return noCondition
}

var noCondition = &corev1.PodCondition{}

// ReadySince reports whether the pod serves, and since when.
func ReadySince(pod *corev1.Pod) (time.Time, bool) {
	ready := conditionOf(pod, corev1.PodReady)
	return ready.LastTransitionTime.Time, ready.Status == corev1.ConditionTrue && !isTerminating(pod) && !IsWithdrawn(pod)
}

// ServedUntil is when a pod was told to stop, and reports whether it has been and served until then.
func ServedUntil(pod *corev1.Pod) (time.Time, bool) {
	if !isTerminating(pod) || metav1.HasAnnotation(pod.ObjectMeta, WithdrawnAnnotation) {
		return time.Time{}, false
	}
	stopped := pod.DeletionTimestamp.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
	ready := conditionOf(pod, corev1.PodReady)
	return stopped, ready.Status == corev1.ConditionTrue || !ready.LastTransitionTime.Time.Before(stopped)
}

// HasRunToItsEnd is whether the pod has ended by itself, as a Job's does. Its phase may have yet to say so.
func HasRunToItsEnd(pod *corev1.Pod) bool {
	hasExited := func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil }
	return pod.Spec.RestartPolicy != corev1.RestartPolicyAlways && !isTerminating(pod) && DisruptionOf(pod) == "" &&
		(IsFinished(pod) || slices.ContainsFunc(pod.Status.ContainerStatuses, hasExited))
}

// DisruptionOf is the reason for which Kubernetes says that the pod is stopped, or empty.
// https://kubernetes.io/docs/concepts/workloads/pods/disruptions/#pod-disruption-conditions
func DisruptionOf(pod *corev1.Pod) string {
	if c := conditionOf(pod, corev1.DisruptionTarget); c.Status == corev1.ConditionTrue {
		return c.Reason
	}
	return ""
}

// IsUnschedulable is whether the scheduler has found no node with room for the pod.
func IsUnschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && conditionOf(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

func byUID(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) }

func matching(pods []*corev1.Pod, keep func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !keep(pod) })
}

func count(pods []*corev1.Pod, keep func(*corev1.Pod) bool) (n int) {
	for _, pod := range pods {
		if keep(pod) {
			n++
		}
	}
	return n
}
