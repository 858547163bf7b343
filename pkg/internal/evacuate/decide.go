package evacuate

import (
	corev1 "k8s.io/api/core/v1"
)

// An Action is what a pod's kind and its owner's wishes call for.
type Action string

// The actions.
const (
	// Leave: the pod does not hold up the drain.
	Leave Action = "leave"
	// Await: the pod is stopping, or has asked for time.
	Await Action = "await"
	// Surge: start a replacement, then evict.
	Surge Action = "surge"
	// Evict: stop it through the Eviction API, which obeys budgets.
	Evict Action = "evict"
)

// A Decision says what happens to a pod, and why, in words fit for its owner.
type Decision struct {
	Action Action
	Reason string
}

// decide is the table of what happens to each kind of pod. w is nil unless a Deployment has the pod.
func decide(pod *corev1.Pod, w *workload) Decision {
	switch {
	case isMirror(pod):
		return Decision{Leave, "it is a static pod"}
	case isDaemon(pod):
		return Decision{Leave, "it belongs to a DaemonSet"}
	case isFinished(pod):
		return Decision{Leave, "it has already finished"}
	case isTerminating(pod):
		return Decision{Await, "it is stopping"}
	case isReleased(pod) && w != nil:
		return Decision{Surge, "its replacement has been asked for"}
	case waitRequest(pod) != "":
		return Decision{Await, "it asks to be waited for, by " + waitRequest(pod)}
	case w == nil:
		return Decision{Evict, "it has no Deployment to start a replacement ahead of it"}
	case !isReady(pod):
		return Decision{Evict, "it is not Ready"}
	}
	if reason := whyNotSurge(pod, w); reason != "" {
		return Decision{Evict, reason}
	}
	return Decision{Surge, "its Deployment can run one more pod"}
}

// whyNotSurge is empty if a second copy of a Deployment's pod may run beside it.
func whyNotSurge(pod *corev1.Pod, w *workload) string {
	switch {
	case w.recreates():
		// Recreate is how an owner says that two copies must not overlap.
		return "its Deployment uses the Recreate strategy"
	case w.maxSurge() == 0:
		return "its Deployment allows no surge"
	case pod.Annotations[surgeAnnotation] == "false":
		return "it has opted out, by " + surgeAnnotation
	case pod.Annotations[surgeFailedAnnotation] != "":
		return "its replacement did not become available in time"
	case w.holdsExclusiveVolume(pod):
		return "it has a volume that only one node can mount"
	}
	return ""
}
