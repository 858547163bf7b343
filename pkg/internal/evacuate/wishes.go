package evacuate

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Annotations that a pod's owner sets.
const (
	waitAnnotation  = "lifeboat/wait"
	surgeAnnotation = "lifeboat/surge"

	karpenterAnnotation  = "karpenter.sh/do-not-disrupt"
	autoscalerAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

func wish(pod *corev1.Pod, annotation string) string {
	return strings.ToLower(strings.TrimSpace(pod.Annotations[annotation]))
}

// objection names the annotation if it is set to anything but the harmless value. A value
// that is neither true nor false counts too, since whoever set it wanted something.
func objection(pod *corev1.Pod, annotation, harmless string) string {
	switch value := wish(pod, annotation); value {
	case "", harmless:
		return ""
	case "true", "false":
		return annotation
	default:
		return fmt.Sprintf("%s, whose value %.20q is neither true nor false", annotation, value)
	}
}

// optOut names the annotation by which a pod asks not to be surged, if any.
func optOut(pod *corev1.Pod) string { return objection(pod, surgeAnnotation, "true") }

// waitRequest names the annotation by which a pod asks to run to its end, if any.
func waitRequest(pod *corev1.Pod) string {
	switch own := objection(pod, waitAnnotation, "false"); {
	case own != "", wish(pod, surgeAnnotation) == "true":
		return own
	case wish(pod, karpenterAnnotation) == "true":
		return karpenterAnnotation
	case wish(pod, autoscalerAnnotation) == "false":
		return autoscalerAnnotation
	}
	return ""
}
