package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// A Peril is that a pod will be stopped with no replacement, or past its budget, unless someone acts.
// The zero value is none.
type Peril struct {
	At time.Time
	// Remedy follows "unless you".
	Remedy string
}

// StopsAt is when the step's pod is stopped at the latest, whatever holds it. It is zero if no such time comes.
// A held pod's moves back until its turn.
func (s Step) StopsAt() time.Time {
	p, pod := s.by, s.Pod
	switch {
	case !p.Moves(pod), p.Paused && !p.isReclaimed():
		return time.Time{}
	case p.OnlyHeld && isHeld(pod, p.now):
		return p.holdEnds(pod)
	case p.EvictAfterTimeout && IsReleased(pod):
		return terms.Earlier(p.ForcedAt(pod), releasedAt(pod).Add(p.SurgeTimeout))
	}
	return p.ForcedAt(pod)
}

// Peril is told whether the step's eviction has failed. A pod that asks to wait has none, since it may end by itself.
func (s Step) Peril(isRefused bool) Peril {
	p, pod, at := *s.by, s.Pod, s.StopsAt()
	if at.IsZero() || p.Err != nil || s.Forced {
		return Peril{}
	}
	isHeldBack := s.Verb == Blocked && p.whyWait(pod, p.now) == "" || s.stops() && (isRefused || s.Caveat != "")
	// A replacement that runs in vain, or has no node for an unknown cause, may have the old pod in its way.
	timedOut := terms.Earlier(at, releasedAt(pod).Add(p.SurgeTimeout))
	switch {
	case s.Verb == Blocked && s.Reason == pausedReason:
		return Peril{at, "resume its group"}
	case s.Stuck && p.whyCannotStart(pod) != "":
		return Peril{at, "mend what keeps its replacement from starting"}
	case s.Stuck && p.obstacle(pod).isUnknown:
		return Peril{timedOut, "find its replacement a node"}
	case s.Stuck:
		return Peril{at, "add a node or make room"}
	case s.Verb == Wait && !s.Replaced && IsReleased(pod) && slices.ContainsFunc(p.replacementsOf(pod), hasRestarted):
		return Peril{timedOut, "mend what makes its replacement restart"}
	case !isHeldBack, p.whyNeverEvicted(pod) == "" && p.awaitsAnother(pod):
		return Peril{}
	case s.KeepsReady:
		return Peril{at, "mend its other pods, or add a node for them"}
	case len(p.pdbsOf(pod)) > 0:
		return Peril{at, "mend budget " + p.pdbsOf(pod)[0].Name + " or its pods, so that it lets this one go"}
	}
	return Peril{at, "mend what refuses its eviction"}
}

// awaitsAnother is whether a sibling, or a pod of the same budget, is on its way and may yet let the pod go.
func (p planner) awaitsAnother(pod *corev1.Pod) bool {
	others := slices.Clone(p.workloadOf(pod).whole().pods)
	for _, b := range p.pdbsOf(pod) {
		others = append(others, b.pods()...)
	}
	return p.mayReturn() || slices.ContainsFunc(others, func(other *corev1.Pod) bool {
		isStarting := isActive(other) && !isReady(other) && !cannotStart(other) && !hasRestarted(other)
		return other != pod && (p.isGoing(other) || isStarting && p.now.Sub(triesSince(other)) < p.SurgeTimeout)
	})
}
