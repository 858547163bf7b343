package plan

import (
	"cmp"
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

	// KarpenterAnnotation is also one that a hold writes.
	// https://karpenter.sh/docs/concepts/disruption/#pod-level-controls
	KarpenterAnnotation = "karpenter.sh/do-not-disrupt"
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
func objection(annotations map[string]string, name, harmless string) string {
	switch value := annotation(annotations, name); value {
	case "", harmless:
		return ""
	case "true", "false":
		return name
	default:
		return fmt.Sprintf("%s, whose value %.20q is neither true nor false", name, value)
	}
}

// OptOutOn names the label or annotation by which the object opts out, if it has one.
func OptOutOn(object metav1.Object, name string) string {
	return cmp.Or(objection(object.GetAnnotations(), name, "true"), objection(object.GetLabels(), name, "true"))
}

// optOut looks wherever an owner may have put one. The workload's template can be newer than the pod.
func (n *Namespace) optOut(pod *corev1.Pod, name string) string {
	w := n.workloadOf(pod)
	found := cmp.Or(OptOutOn(pod, name), OptOutOn(w.templateOf(pod), name))
	for _, object := range w.Metadata() {
		if object != nil {
			found = cmp.Or(found, OptOutOn(object, name))
		}
	}
	return found
}

// waitRequest names the annotation by which a pod asks to keep running, if any.
func waitRequest(pod *corev1.Pod, now time.Time) string {
	safeToEvict := annotation(pod.Annotations, autoscalerAnnotation)
	switch own := objection(pod.Annotations, waitAnnotation, "false"); {
	case isHeld(pod, now):
		// The drainer that has asked to evict it does not heed the request.
		return ""
	case own != "", annotation(pod.Annotations, surgeAnnotation) == "true":
		return own
	case asksKarpenterToWait(pod, now):
		return KarpenterAnnotation
	case safeToEvict == "false", safeToEvict == "on-completion":
		return autoscalerAnnotation
	}
	return ""
}

// asksKarpenterToWait takes "true", or a duration that counts from the pod's start. Karpenter ignores the rest.
func asksKarpenterToWait(pod *corev1.Pod, now time.Time) bool {
	value := annotation(pod.Annotations, KarpenterAnnotation)
	if value == "" || value == "true" || isHiddenFromKarpenter(pod) {
		return value == "true"
	}
	duration, err := time.ParseDuration(value)
	return err == nil && duration > 0 && (pod.Status.StartTime == nil || now.Sub(pod.Status.StartTime.Time) < duration)
}

// whyWait is empty unless the pod asks to keep running.
func (p planner) whyWait(pod *corev1.Pod, now time.Time) string {
	if request := waitRequest(pod, now); request != "" && !p.IgnoreWaits {
		return "it asks to be waited for, by " + request
	}
	return ""
}

// whyAwait is whyWait, unless the wait could not end, and the pod's replacement can come first instead.
func (p planner) whyAwait(pod *corev1.Pod) string {
	switch request := p.whyWait(pod, p.now); {
	case request == "", p.waitCannotEnd(pod) && (IsReleased(pod) || p.whyNotSurge(pod) == ""):
		return ""
	case p.machineGoes():
		return request
	default:
		return request + ": if that never ends, pass --ignore-wait-annotations"
	}
}

// waitCannotEnd is whether the machine goes, and the pod's only request is a standing one to cluster-autoscaler,
// as in that one's own Deployment. Waiting would only put off the same move.
func (p planner) waitCannotEnd(pod *corev1.Pod) bool {
	template := p.workloadOf(pod).templateOf(pod)
	return p.machineGoes() && waitRequest(pod, p.now) == autoscalerAnnotation &&
		annotation(pod.Annotations, autoscalerAnnotation) == "false" &&
		annotation(template.Annotations, autoscalerAnnotation) == "false"
}
