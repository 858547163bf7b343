package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// hasTurn keeps to maxSurge, as a rolling update does.
// https://kubernetes.io/docs/concepts/workloads/controllers/deployment/#max-surge
func (p planner) hasTurn(pod *corev1.Pod) bool {
	w := p.workloadOf(pod).whole()
	if wasReleased(pod) {
		// It was given back because there was no room for it beside the others, those that are stopping included.
		isInTheWay := func(other *corev1.Pod) bool { return p.isAhead(other, pod) || p.takesUpRoom(other) }
		return !slices.ContainsFunc(w.pods, isInTheWay)
	}
	ahead, limit := 0, w.Strategy().MaxSurge
	for i := 0; i < len(w.pods) && ahead < limit; i++ {
		if p.isAhead(w.pods[i], pod) {
			ahead++
		}
	}
	// A replacement that landed on a leaving node shares the turn of the pod that waits for it.
	// The pods that load balancers reach through their node leave it together, so none may wait for another's turn.
	return ahead < limit || p.isReclaimed() || p.landedOnLeavingNode(pod) ||
		p.needsItsNodeBalanced(pod) && p.delaysOf(pod).exclusion > 0 ||
		p.turnsCannotFit(pod) || p.goesOnceEmpty() && p.obstacle(pod).Remedy == placement.NodeDeletion
}

// isAhead is whether a sibling holds one of the workload's turns, or is owed one before the pod.
// A turn lasts from a release until the pod is withdrawn or told to stop, and only a pod that is being moved has one.
func (p planner) isAhead(sibling, pod *corev1.Pod) bool {
	switch {
	case sibling == pod, !isActive(sibling), !p.isMoving(sibling):
		return false
	case IsWithdrawn(sibling):
		// The next release would have its budget count their Rollout twice again, and refuse its eviction.
		return p.isMiscounted(sibling) || isDisowned(sibling)
	case IsReleased(sibling):
		return !p.isBlocked(sibling) && !p.yieldsTurn(sibling, pod)
	case surgeJustFailed(sibling, p.now):
		return p.decide(sibling).Action == ToEvict && p.exhaustedPDB(sibling) == ""
	}
	return byUID(sibling, pod) < 0 && p.decide(sibling).Action == ToSurge && p.pdbThatWouldStrand(sibling) == ""
}

// isBlocked is whether a released pod waits for something other than its replacement.
func (p planner) isBlocked(pod *corev1.Pod) bool {
	w := p.workloadOf(pod)
	return p.whyBlocked(pod) != "" || count(w.owned, isReady) >= w.floor() && p.pdbInDeficit(pod, 0) != ""
}

// yieldsTurn is whether a released sibling's replacement cannot start, where the pod's might.
// Pods of one revision would lack a node alike, but another node may have their image.
func (p planner) yieldsTurn(sibling, pod *corev1.Pod) bool {
	return p.isStuck(sibling) &&
		(HashOf(sibling) != HashOf(pod) || slices.ContainsFunc(p.replacementsOf(sibling), lacksImage))
}

func (p planner) takesUpRoom(sibling *corev1.Pod) bool {
	return p.isMakingRoom(sibling) && (!p.seesNoStop() || sibling.Spec.NodeName != p.Node)
}

// isMakingRoom is whether a pod is going because a drain has moved it, be that lifeboat's or one behind the webhook.
func (p planner) isMakingRoom(pod *corev1.Pod) bool {
	return p.isGoing(pod) && (p.isDraining(pod.Spec.NodeName) || wasHeld(pod))
}

// turnsCannotFit is whether the pods that wait would be forced before all had been replaced, with one turn to spare.
func (p planner) turnsCannotFit(pod *corev1.Pod) bool {
	w := p.workloadOf(pod).whole()
	turns := 1 + (count(w.owned, p.isMoving)+w.Strategy().MaxSurge-1)/w.Strategy().MaxSurge
	last := cmp.Or(p.ForcedAt(pod), p.holdLimit(pod))
	return !last.IsZero() && p.turnLength(w) >= last.Sub(p.now)/time.Duration(turns)
}

// turnLength goes by the quickest start among the workload's pods, or by a turn under way that has taken longer.
func (p planner) turnLength(w *workloadPods) time.Duration {
	length := w.Spec().MinReady + p.quickestStart(w)
	for _, pod := range w.released {
		if record, err := releaseOf(pod); err == nil && p.isMoving(pod) && !p.isBlocked(pod) {
			length = max(length, p.now.Sub(record.At))
		}
	}
	// Timestamps are cut to seconds, and a pass has to notice.
	return length + time.Second
}

// quickestStart is the least time that one of the workload's pods took to become Ready, or zero if none tells.
func (p planner) quickestStart(w *workloadPods) (quickest time.Duration) {
	found := false
	for _, pod := range w.pods {
		// A pod that became Ready much later had been so before.
		since, ready := ReadySince(pod)
		if took := since.Sub(pod.CreationTimestamp.Time); ready && took < p.SurgeTimeout && (!found || took < quickest) {
			quickest, found = took, true
		}
	}
	return max(0, quickest)
}
