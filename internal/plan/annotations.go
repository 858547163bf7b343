package plan

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations that a pod's owner sets.
const (
	waitAnnotation  = "lifeboat/wait"
	surgeAnnotation = "lifeboat/surge"
	// DisposableLabel may be an annotation too, and may be on a namespace, a volume, a claim or a StorageClass.
	DisposableLabel = "lifeboat/disposable"

	// https://karpenter.sh/docs/concepts/disruption/#pod-level-controls
	karpenterAnnotation = "karpenter.sh/do-not-disrupt"
	// https://github.com/kubernetes-sigs/cluster-autoscaler/blob/main/pkg/utils/drain/drain.go
	autoscalerAnnotation     = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	daemonEvictionAnnotation = "cluster-autoscaler.kubernetes.io/enable-ds-eviction"
)

func annotation(annotations map[string]string, name string) string {
	return strings.ToLower(strings.TrimSpace(annotations[name]))
}

// IsDisposable is whether the object's owner has agreed for good that it may go with its machine.
func IsDisposable(object metav1.Object) bool {
	return annotation(object.GetLabels(), DisposableLabel) == "true" ||
		annotation(object.GetAnnotations(), DisposableLabel) == "true"
}

// objection names the annotation if it is set to anything but the harmless value. A value
// that is neither true nor false counts too, since whoever set it wanted something.
func objection(pod *corev1.Pod, name, harmless string) string {
	switch value := annotation(pod.Annotations, name); value {
	case "", harmless:
		return ""
	case "true", "false":
		return name
	default:
		return fmt.Sprintf("%s, whose value %.20q is neither true nor false", name, value)
	}
}

// optOut names the annotation by which a pod asks not to be surged, if any.
func optOut(pod *corev1.Pod) string { return objection(pod, surgeAnnotation, "true") }

// waitRequest names the annotation by which a pod asks to keep running, if any.
func waitRequest(pod *corev1.Pod, now time.Time) string {
	safeToEvict := annotation(pod.Annotations, autoscalerAnnotation)
	switch own := objection(pod, waitAnnotation, "false"); {
	case isHeld(pod, now):
		// The drainer that has asked to evict it does not heed the request.
		return ""
	case own != "", annotation(pod.Annotations, surgeAnnotation) == "true":
		return own
	case asksKarpenterToWait(pod, now):
		return karpenterAnnotation
	case safeToEvict == "false", safeToEvict == "on-completion":
		return autoscalerAnnotation
	}
	return ""
}

// asksKarpenterToWait takes "true", or a duration that counts from the pod's start. Karpenter ignores the rest.
func asksKarpenterToWait(pod *corev1.Pod, now time.Time) bool {
	value := annotation(pod.Annotations, karpenterAnnotation)
	if value == "" || value == "true" {
		return value == "true"
	}
	duration, err := time.ParseDuration(value)
	return err == nil && duration > 0 && (pod.Status.StartTime == nil || now.Sub(pod.Status.StartTime.Time) < duration)
}

// whyWait is empty unless the pod asks to keep running.
func whyWait(pod *corev1.Pod, now time.Time) string {
	if request := waitRequest(pod, now); request != "" {
		return "it asks to be waited for, by " + request
	}
	return ""
}

// waitCannotEnd is whether the machine goes, and the pod's only request is a standing one to cluster-autoscaler,
// as in that one's own Deployment. Waiting would only put off the same move.
func (p planner) waitCannotEnd(pod *corev1.Pod) bool {
	template := p.workloadOf(pod).templateOf(pod)
	return p.machineGoes() && waitRequest(pod, p.now) == autoscalerAnnotation &&
		annotation(pod.Annotations, autoscalerAnnotation) == "false" &&
		annotation(template.Annotations, autoscalerAnnotation) == "false"
}
