package evacuate

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func (v view) nextToRelease(pod *corev1.Pod, decision Decision) step {
	if name := v.budgetThatWouldStrand(pod); name != "" {
		return do(Hold, fmt.Sprintf("budget %s is short of healthy pods, and would not let it go even after a surge", name))
	}
	if !v.hasTurn(pod) {
		return do(Wait, "it waits for its turn within the Deployment's maxSurge")
	}
	return do(Release, decision.Reason)
}

// nextForHeld keeps a pod that asks to wait, or that can never be evicted. It gets its replacement in time for being forced.
func (v view) nextForHeld(pod *corev1.Pod, decision Decision) step {
	switch {
	case v.isSurgedBeforeForced(pod) && v.forcedAt(pod).Sub(v.now) <= v.SurgeTimeout:
		return do(Release, decision.Reason+", but the machine goes regardless")
	case decision.Action == Blocked && !v.machineGoes() && !v.mayRecover(pod):
		return do(Stay, decision.Reason)
	}
	return do(Hold, decision.Reason)
}

func (v view) isSurgedBeforeForced(pod *corev1.Pod) bool {
	w := v.workloads[pod.UID]
	return v.machineGoes() && !w.retires(pod) && v.whyNotSurge(pod, w) == ""
}

// hasTurn keeps to maxSurge, as a rolling update does.
func (v view) hasTurn(pod *corev1.Pod) bool {
	w := v.workloads[pod.UID]
	if wasReleased(pod) {
		// It was given back because there was no room for it beside the others, those that are stopping included.
		return !slices.ContainsFunc(w.pods, func(other *corev1.Pod) bool { return v.isAhead(other, pod) || v.takesUpRoom(other) })
	}
	ahead, limit := 0, w.maxSurge()
	for i := 0; i < len(w.pods) && ahead < limit; i++ {
		if v.isAhead(w.pods[i], pod) {
			ahead++
		}
	}
	return ahead < limit || v.Urgent || v.turnsCannotFit(pod) || v.awaitsNodeDeletion(v.obstacle(pod))
}

// isAhead is whether a sibling holds one of the workload's turns, or is owed one before the pod.
// A turn lasts from a release until the pod is told to stop, and only a pod that is being moved has one.
func (v view) isAhead(sibling, pod *corev1.Pod) bool {
	switch {
	case sibling == pod, !isActive(sibling), !v.isMoving(sibling):
		return false
	case isReleased(sibling):
		return !v.isHeld(sibling)
	case surgeJustFailed(sibling, v.now):
		return v.decide(sibling).Action == Evict && v.exhaustedBudget(sibling) == ""
	}
	return byUID(sibling, pod) < 0 && v.decide(sibling).Action == Surge && v.budgetThatWouldStrand(sibling) == ""
}

// isHeld is whether a released pod waits for something other than its replacement.
func (v view) isHeld(pod *corev1.Pod) bool {
	w := v.workloads[pod.UID]
	if whyWait(pod, v.now) != "" && !v.waitCannotEnd(pod) || v.whyNeverEvicted(pod) != "" {
		return true
	}
	isReplaced := len(matching(w.pods, isReady)) >= w.floor()+len(matching(w.released(), isReady)) && w.ready() >= w.floor()
	return isReplaced && v.budgetInDeficit(pod, 0) != ""
}

func (v view) takesUpRoom(sibling *corev1.Pod) bool {
	return v.isDraining(sibling) && v.isStopping(sibling) && (!v.Dead || sibling.Spec.NodeName != v.Node)
}

// turnsCannotFit is whether the pods that wait would be forced before all had been replaced, with one turn to spare.
func (v view) turnsCannotFit(pod *corev1.Pod) bool {
	if !v.machineGoes() {
		return false
	}
	w := v.workloads[pod.UID]
	turns := 1 + (len(matching(w.owned(), v.isMoving))+w.maxSurge()-1)/w.maxSurge()
	return v.turnLength(w) >= v.forcedAt(pod).Sub(v.now)/time.Duration(turns)
}

// turnLength goes by the quickest start among the workload's pods, or by a turn under way that has taken longer.
func (v view) turnLength(w *workload) time.Duration {
	var starts []time.Duration
	for _, pod := range w.pods {
		// A pod that became Ready much later had been so before.
		if since, ready := readySince(pod); ready && since.Sub(pod.CreationTimestamp.Time) < v.SurgeTimeout {
			starts = append(starts, since.Sub(pod.CreationTimestamp.Time))
		}
	}
	length := w.minReady
	if len(starts) > 0 {
		length += max(0, slices.Min(starts))
	}
	for _, pod := range w.released() {
		if record, err := releaseOf(pod); err == nil && v.isMoving(pod) && !v.isHeld(pod) {
			length = max(length, v.now.Sub(record.At))
		}
	}
	// Timestamps are cut to seconds, and a pass has to notice.
	return length + time.Second
}
