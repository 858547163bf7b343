package plan

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

const pausedReason = "its node's group is paused"

// A filter returns the step, or one that keeps the pod for now. Those that follow then have nothing to keep.
type filter func(planner, *corev1.Pod, Step) Step

func (p planner) filter(pod *corev1.Pod, step Step) Step {
	filters := []filter{planner.unlessBlocked, planner.awaitBudgetStatus, planner.unlessPaused}
	switch {
	case step.Verb == Release:
		filters = []filter{planner.unlessBlocked, planner.unlessStranded, planner.inTurn, planner.unlessPaused}
	case step.stops() && !IsReleased(pod) && step.tier != awaitsEmptyNode:
		filters = []filter{
			planner.unlessBlocked, planner.unlessSilent, planner.unlessLastReady, planner.withinShare, planner.unlessPaused,
		}
	}
	for _, next := range filters {
		wanted := step.Verb
		if step = next(p, pod, step); step.Verb != wanted && step.Patches == nil && !step.stops() {
			break
		}
	}
	if (step.Verb == Blocked || step.Verb == Unmovable) && IsWithdrawn(pod) {
		return reinstate(pod, step.Reason)
	}
	return step
}

// whyBlocked is empty unless the pod asks to wait, or Kubernetes would never evict it.
func (p planner) whyBlocked(pod *corev1.Pod) string {
	return cmp.Or(p.whyAwait(pod), p.whyNeverEvicted(pod))
}

// unlessBlocked waits as kubectl does, since the pod may end by itself. It is replaced before its time is up.
func (p planner) unlessBlocked(pod *corev1.Pod, step Step) Step {
	if !step.disrupts() && step.Verb != Release {
		return step
	}
	blocked := p.whyBlocked(pod)
	if step.stops() && !step.Replaced {
		blocked = cmp.Or(blocked, p.whyWait(pod, p.now))
	}
	switch {
	case blocked == "", step.Verb == Delete && !p.DisableEviction:
		return step
	case step.Verb == Release && p.machineGoes() && p.ForcedAt(pod).Sub(p.now) <= p.SurgeTimeout:
		step.Reason = blocked + ", but the machine goes regardless"
		return step
	case p.calledOff(), !p.machineGoes() && p.whyAwait(pod) == "" && p.budgetFault(pod).Kind == TwoBudgets:
		return do(Unmovable, blocked)
	}
	return Step{Verb: Blocked, Reason: blocked, Replaced: step.Replaced}
}

func (p planner) unlessStranded(pod *corev1.Pod, step Step) Step {
	if p.pdbThatWouldStrand(pod) != "" {
		return do(Blocked, p.whyStranded(pod))
	}
	return step
}

// inTurn has no turn for a pod that is blocked, whose time is nearly up.
func (p planner) inTurn(pod *corev1.Pod, step Step) Step {
	within := func(limit string) Step {
		return Step{Verb: Wait, Reason: "it waits for its turn within " + limit, awaitsTurn: true}
	}
	if !p.hasTurn(pod) && p.whyBlocked(pod) == "" {
		return within("the " + p.workloadOf(pod).kind() + "'s maxSurge")
	}
	if wasReleased(pod) {
		if quota := cmp.Or(p.borrowedQuota(pod), p.promisedQuota(pod)); quota != "" {
			return within("quota " + quota + ", whose spare room another surge is using")
		}
	}
	return step
}

func (p planner) unlessSilent(_ *corev1.Pod, step Step) Step {
	if p.mayReturn() {
		return do(Blocked, "its node is unreachable, and gets a short time to return")
	}
	return step
}

func (p planner) withinShare(pod *corev1.Pod, step Step) Step {
	if name := p.pdbWithoutShare(pod); name != "" {
		return do(Blocked, "budget "+name+" allows no disruption, apart from those of pods that are surged")
	}
	return step
}

// unlessPaused lets a pod be given back, unless that is in order to evict it.
func (p planner) unlessPaused(_ *corev1.Pod, step Step) Step {
	switch disrupts := step.disrupts() || step.Verb == Release || step.Verb == FallBack || step.Verb == Disown; {
	case !p.Paused || !disrupts:
		return step
	case p.calledOff():
		return do(Unmovable, pausedReason)
	}
	return do(Blocked, pausedReason)
}
