package evacuate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

func (v view) nextToRelease(pod *corev1.Pod, decision Decision) step {
	// With its Deployment whole, a pod that its budget holds could be neither evicted nor given back.
	if w := v.workloads[pod.UID]; !v.machineGoes() && len(matching(w.pods, isReady)) >= w.replicas() {
		if name := v.budgetInDeficit(pod); name != "" {
			return do(Hold, fmt.Sprintf("budget %s is short of healthy pods, and would not let it go even after a surge", name))
		}
	}
	if len(v.aheadOf(pod)) >= v.surgeLimit(pod) {
		return do(Wait, "it waits for its turn within the Deployment's maxSurge")
	}
	return do(Release, decision.Reason)
}

func (v view) surgeLimit(pod *corev1.Pod) int {
	w := v.workloads[pod.UID]
	switch {
	case wasReleased(pod):
		// It was given back because there was no room for it beside the others.
		return 1
	case v.Urgent:
		return len(w.pods)
	}
	return w.maxSurge()
}

// aheadOf lists the siblings that have, or are owed, one of the workload's turns before the pod.
func (v view) aheadOf(pod *corev1.Pod) []*corev1.Pod {
	return matching(v.workloads[pod.UID].pods, func(other *corev1.Pod) bool {
		switch {
		case other == pod, !v.isDraining(other), IsFinished(other):
			return false
		case isTerminating(other):
			return v.isStopping(other) && (!v.Dead || other.Spec.NodeName != v.Node)
		}
		return isReleased(other) || surgeJustFailed(other, v.now) || byUID(other, pod) < 0 && v.decide(other).Action == Surge
	})
}
