package evacuate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An Action is what a pod's kind and its owner's wishes call for. The words are part of drain's JSON.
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
	// Refuse: moving it would lose something, and the operator has not agreed to that.
	Refuse Action = "refuse"
	// Blocked: no drain can move it as things stand.
	Blocked Action = "blocked"
	// Force: its time is up, so it is stopped past any budget.
	Force Action = "delete"
)

// A Decision says what happens to a pod, and why, in words fit for its owner.
type Decision struct {
	Action Action
	Reason string
}

// decide is the table of what happens to each kind of pod.
func (v view) decide(pod *corev1.Pod) Decision {
	w := v.workloads[pod.UID]
	switch reason := v.whyLeave(pod); {
	case reason != "":
		return Decision{Leave, reason}
	case isTerminating(pod):
		return Decision{Await, "it is stopping"}
	case isReleased(pod) && w.replicaSets != nil:
		return Decision{Surge, "its replacement has been asked for"}
	case isReleased(pod):
		return Decision{Evict, "it was released from a Deployment that is gone"}
	case v.Assisted != nil && !v.needsAssistance(pod, w):
		return Decision{Leave, "it is the other drainer's to evict"}
	case whyWait(pod, v.now) != "" && (!v.waitCannotEnd(pod) || v.whyNotSurge(pod, w) != ""):
		return Decision{Await, whyWait(pod, v.now)}
	case w.retires(pod):
		return Decision{Await, "its Deployment is about to stop it"}
	}
	if reason := v.whyRefuse(pod); reason != "" {
		return Decision{Refuse, reason}
	}
	if reason := v.whyNeverEvicted(pod); reason != "" {
		return Decision{Blocked, reason}
	}
	if reason := v.whyNotSurge(pod, w); reason != "" {
		return Decision{Evict, reason}
	}
	if !isReady(pod) {
		return Decision{Surge, "it is not Ready, but cannot be evicted yet, and a replacement may be healthy"}
	}
	return Decision{Surge, "its Deployment can run one more pod"}
}

func (p Policy) whyLeave(pod *corev1.Pod) string {
	switch {
	case isMirror(pod):
		return "it is a static pod"
	case isDaemon(pod):
		return "it belongs to a DaemonSet"
	case IsFinished(pod):
		return "it has already finished"
	case !p.selects(pod):
		return "it does not match --pod-selector"
	}
	return ""
}

// NeedsRoom is whether a drain makes a controller start the pod again elsewhere.
func (p Policy) NeedsRoom(pod *corev1.Pod) bool {
	return p.whyLeave(pod) == "" && !isTerminating(pod) && (isReleased(pod) || metav1.GetControllerOfNoCopy(pod) != nil)
}

// Refusal says why a drain of these pods must not start, or is empty.
func (p Policy) Refusal(pods []corev1.Pod, now time.Time) string {
	for _, pod := range pointersTo(pods) {
		if reason := p.whyRefuse(pod); reason != "" && p.whyLeave(pod) == "" && !isTerminating(pod) && !isReleased(pod) && waitRequest(pod, now) == "" {
			return "pod " + pod.Namespace + "/" + pod.Name + ": " + reason
		}
	}
	return ""
}

func (p Policy) whyRefuse(pod *corev1.Pod) string {
	bare, local := !p.Force && metav1.GetControllerOfNoCopy(pod) == nil, !p.DeleteEmptyDirData && hasEmptyDir(pod)
	switch {
	case bare && local:
		return "no controller would replace it, and its emptyDir data would be lost: pass --force and --delete-emptydir-data"
	case bare:
		return "no controller would replace it: pass --force"
	case local:
		return "its emptyDir data would be lost: pass --delete-emptydir-data"
	}
	return ""
}

// whyNotSurge is empty if a second copy of the pod may run beside it.
func (v view) whyNotSurge(pod *corev1.Pod, w *workload) string {
	switch {
	case metav1.GetControllerOfNoCopy(pod) == nil:
		return "it has no controller"
	case w.deployment == nil:
		return "its " + w.kind + " cannot start a replacement ahead of it"
	case v.isPinned(pod):
		return pinnedReason
	case v.isStray(pod):
		return "it is a replacement that landed on a leaving node"
	case !isReady(pod) && !v.Unreachable && !v.budgetHoldsUnready(pod):
		return "it is not Ready"
	case w.recreates():
		// Recreate is how an owner says that two copies must not overlap.
		return "its Deployment uses the Recreate strategy"
	case w.maxSurge() == 0:
		return "its Deployment allows no surge"
	case optOut(pod) != "":
		return "it has opted out, by " + optOut(pod)
	case len(v.exclusiveVolumes(pod)) > 0:
		return "it has a volume that only one node can mount"
	case surgeJustFailed(pod, v.now):
		return "its surge has failed"
	}
	return v.refusal(w)
}
