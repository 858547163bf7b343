package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// creationPatience is how long a controller may take to create a pod, once the one before it has gone.
const creationPatience = 20 * time.Second

// unlessLastReady keeps one pod of a workload of several serving, with or without a PodDisruptionBudget.
func (p planner) unlessLastReady(pod *corev1.Pod, step Step) Step {
	if p.isLastReady(pod) {
		reason := "it is the last Ready pod of its " + p.workloadOf(pod).kind()
		switch timedOut, inDoubt, missingSince := p.waitForSiblings(pod); {
		case !timedOut || p.machineGoes() && !inDoubt && !p.EvictAfterTimeout:
			return Step{Verb: Blocked, Reason: reason + ", and waits for another", KeepsReady: true, Obstructed: missingSince}
		case !p.evictsInDoubt():
			reason += ", and no other became Ready within --surge-timeout: see why, or pass --evict-after-timeout"
			return Step{Verb: Unmovable, Reason: reason, KeepsReady: true, Obstructed: missingSince}
		default:
			step.Reason += "; " + reason + ", but no other became Ready within the surge timeout"
			step.Obstructed = missingSince
		}
	}
	if p.isKeptReady(pod) {
		// The drain takes its word back first, and then looks again at which nodes are draining.
		return Step{Verb: Wait, Reason: "other drains are being told that it is about to go", Obstructed: step.Obstructed}
	}
	return step
}

// isLastReady picks the pod with the greatest UID, where all are to be evicted.
// The others wait until its node's drain has annotated it as the one that stays Ready.
func (p planner) isLastReady(pod *corev1.Pod) bool {
	w := p.workloadOf(pod)
	if !isReady(pod) || w.kind() == "Job" || p.isPinned(pod) {
		return false
	}
	siblings, expected := p.siblingsOf(pod), w.replicas()-1
	if w.Spec().Replicas == nil {
		expected = len(siblings)
	}
	return count(siblings, p.isStandby) < expected && !slices.ContainsFunc(siblings, func(other *corev1.Pod) bool {
		if !isReady(other) {
			return p.shareExclusiveVolume(pod, other)
		}
		isKept := other.Spec.NodeName == p.Node || p.isKeptReady(other)
		return !p.isBoundTo(ToEvict, other) || byUID(other, pod) > 0 && isKept
	}) && !p.obstacle(pod).needsSiblingsGone()
}

// isStandby is whether a pod had been unready for the surge timeout when the node was closed.
func (p planner) isStandby(pod *corev1.Pod) bool {
	ready := conditionOf(pod, corev1.PodReady)
	since := cmp.Or(ready.LastTransitionTime.Time, pod.CreationTimestamp.Time)
	return ready.Status != corev1.ConditionTrue && p.Cordoned.Sub(since) >= p.SurgeTimeout
}

// waitForSiblings has a clock for each that the pod waits for. With inDoubt, the pod may be what keeps them unready.
// missingSince is zero unless one has yet to be created.
func (p planner) waitForSiblings(pod *corev1.Pod) (timedOut, inDoubt bool, missingSince time.Time) {
	w, siblings := p.workloadOf(pod), p.siblingsOf(pod)
	awaited := matching(siblings, func(other *corev1.Pod) bool { return !p.isStandby(other) })
	timedOut = !slices.ContainsFunc(awaited, func(other *corev1.Pod) bool {
		return isReady(other) || p.isStopping(other) || p.now.Sub(triesSince(other)) < p.SurgeTimeout
	})
	if len(siblings) < w.replicas()-1 && len(awaited) == 0 {
		missingSince = cmp.Or(p.Obstructed[pod.UID], p.now)
		timedOut = p.now.Sub(p.TurnCame) >= p.SurgeTimeout && p.now.Sub(missingSince) >= creationPatience
	}
	o := p.obstacle(pod)
	starting := matching(awaited, func(other *corev1.Pod) bool { return isActive(other) && !cannotStart(other) })
	return timedOut, o.Remedy == placement.Eviction || p.haveRunInVain(starting), missingSince
}

func (p planner) isKeptReady(pod *corev1.Pod) bool {
	return slices.Contains(p.draining[pod.Spec.NodeName].KeepsReady, pod.UID)
}

func (p planner) siblingsOf(pod *corev1.Pod) []*corev1.Pod {
	return matching(p.workloadOf(pod).pods, func(other *corev1.Pod) bool { return other != pod && !IsFinished(other) })
}
