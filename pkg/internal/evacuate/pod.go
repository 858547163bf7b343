package evacuate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations that a pod's owner sets.
const (
	waitAnnotation  = "lifeboat/wait"
	surgeAnnotation = "lifeboat/surge"

	karpenterAnnotation  = "karpenter.sh/do-not-disrupt"
	autoscalerAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// graceSlack covers timestamps being cut to seconds, and the kubelet starting its timer late.
const graceSlack = 2 * time.Second

func isMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

func isDaemon(pod *corev1.Pod) bool { return controlledBy(pod, "DaemonSet") }

func controlledBy(pod *corev1.Pod, kind string) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == kind
}

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func isTerminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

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

// waitRequest names the annotation by which a pod asks to run to its end, if any.
func waitRequest(pod *corev1.Pod) string {
	switch {
	case pod.Annotations[waitAnnotation] == "true":
		return waitAnnotation
	case pod.Annotations[surgeAnnotation] == "true":
		return ""
	case pod.Annotations[karpenterAnnotation] == "true":
		return karpenterAnnotation
	case pod.Annotations[autoscalerAnnotation] == "false":
		return autoscalerAnnotation
	}
	return ""
}

// stopsBy is when a pod has surely stopped, if it is deleted now or was before.
// Its object can linger longer, behind a finalizer or a dead kubelet.
func stopsBy(pod *corev1.Pod, now time.Time) time.Time {
	if isTerminating(pod) {
		return pod.DeletionTimestamp.Add(graceSlack)
	}
	seconds := int64(corev1.DefaultTerminationGracePeriodSeconds)
	if grace := pod.Spec.TerminationGracePeriodSeconds; grace != nil {
		// A year is as good as for ever, and cannot overflow.
		seconds = min(*grace, 365*24*60*60)
	}
	return now.Add(time.Duration(seconds)*time.Second + graceSlack)
}
