package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// A surge is a released pod, and how far its replacement has got.
type surge struct {
	planner
	pod      *corev1.Pod
	w        *workloadPods
	record   release
	obstacle obstacle
	// needed is how many pods must be available before it goes. counted are the owned ones that may count.
	needed  int
	counted []*corev1.Pod
	// standIns are the siblings that serve on because their replacements cannot start. needed is less by as many.
	standIns int
}

func (p planner) surgeOf(pod *corev1.Pod, record release) surge {
	w := p.workloadOf(pod)
	if w.replicas() == 0 {
		// A Rollout that is promoted or aborted has handed the revision's traffic to another.
		w = w.whole()
	}
	_, undoReason := p.undoing(pod)
	s := surge{planner: p, pod: pod, w: w, record: record, obstacle: p.obstacle(pod)}
	s.counted = matching(w.owned, func(other *corev1.Pod) bool {
		return undoReason != "" || !p.landedOnLeavingNode(other)
	})
	// In a workload that was short, the floor can be reached by a pod that was already starting, and is no replacement.
	withReplacements := w.uncreated(record.Hash) + count(s.counted, func(other *corev1.Pod) bool {
		return s.isAvailable(other) || HashOf(other) == record.Hash && createdSince(other, record.At)
	})
	s.needed = min(w.replicas(), max(record.Floor, min(withReplacements, cmp.Or(record.Replicas, w.replicas()))))
	if s.count(s.isAvailable) < s.needed && !p.isStuck(pod) {
		s.standIns = count(w.released, func(other *corev1.Pod) bool { return isReady(other) && p.isStuck(other) })
		s.needed -= s.standIns
	}
	return s
}

// whyGiveBack is empty unless the pod is to return to its ReplicaSet, however far its replacement has got.
func (s surge) whyGiveBack() string {
	pod, w, blocked := s.pod, s.w, s.whyBlocked(s.pod)
	switch _, undoReason := s.undoing(pod); {
	case w.hasScaledDown(pod) && (w.replicas() == 0 || w.Strategy().Recreates):
		// The ReplicaSet then stops it as it stopped the others, and Recreate waits for that.
		return "its " + w.kind() + " no longer wants it"
	case s.whyAlone() != "" && s.isBlocked(pod):
		return s.whyAlone()
	case undoReason != "" && w.mayRestore(pod):
		return undoReason
	case blocked != "" && !s.machineGoes() && s.workloadOf(pod).mayRestore(pod):
		return blocked
	}
	return ""
}

// whyAlone is empty unless the pod's owner has said, since its release, that two copies must not overlap.
func (s surge) whyAlone() string {
	if h := s.byChoice(s.pod); h.Kind == Recreates || h.Kind == OptedOut {
		return h.Reason
	}
	return ""
}

// awaitReplacement has the pod serve on, unless there is evidence that stopping it would help.
func (s surge) awaitReplacement() Step {
	o, available := s.obstacle, s.count(s.isAvailable)
	switch {
	case o.quota != "" && s.replacementCannotStart(s.pod) && s.patchRefusal(s.pod) == "" &&
		(slices.ContainsFunc(s.w.pods, s.isMakingRoom) || s.borrowedQuota(s.pod) != ""):
		// With no wait, since each refusal doubles the ReplicaSet's back-off.
		return s.awaitTurnAlone()
	case o.quota != "" && o.Remedy == placement.Eviction && available >= min(s.record.Floor, s.w.replicas()):
		return s.fallBack(o.reason())
	case s.isObstructed() && o.Remedy == placement.NodeDeletion && s.goesOnceEmpty() && available+len(o.pods) >= s.needed:
		return Step{Verb: s.stopVerb(), Reason: o.reason(), last: true, tier: awaitsEmptyNode}
	case s.isObstructed() && o.Remedy == placement.Eviction && s.replacementCannotStart(s.pod):
		return s.avoidObstacle()
	case !s.hasTime() && (!s.machineGoes() || s.EvictAfterTimeout || s.mayBeInTheWay()):
		return s.timeOut()
	}
	const format = "waiting for a replacement (%s %s: %d of %d available)%s"
	step := do(Wait, fmt.Sprintf(format, s.w.kind(), s.w.Owner().Name, available, s.needed, s.delay()))
	step.Stuck = s.isStuck(s.pod) && o.Remedy != placement.Eviction && !o.awaitsStop && !o.isUnread
	return step
}

// mayBeInTheWay is whether the surge timeout has passed with no other account of the replacement's delay.
func (s surge) mayBeInTheWay() bool {
	if o := s.obstacle; o.isUnknown {
		return s.isObstructed() && !o.awaitsStop
	}
	starting := matching(s.counted, func(pod *corev1.Pod) bool { return !s.isAvailable(pod) && !cannotStart(pod) })
	return !s.isStuck(s.pod) && s.w.uncreated(s.record.Hash) == 0 && s.haveRunInVain(starting)
}

func (s surge) timeOut() Step {
	cause := cmp.Or(s.delay(), ": "+notReadyCause)
	switch {
	case !s.evictsInDoubt():
		return Step{Verb: GiveUp, Reason: "the surge has timed out" + cause, Delay: cause}
	case !s.w.mayRestore(s.pod) && slices.ContainsFunc(s.w.released, s.w.mayRestore):
		return do(Wait, "its replacement is Ready, and it goes once its siblings have been given back")
	}
	return s.fallBack("the surge has timed out with no replacement available" + cause)
}

// isAvailable is whether a pod has been Ready for minReadySeconds.
// https://kubernetes.io/docs/concepts/workloads/controllers/deployment/#min-ready-seconds
func (s surge) isAvailable(pod *corev1.Pod) bool {
	since, ready := ReadySince(pod)
	return ready && (s.w.Spec().MinReady == 0 || s.now.Sub(since) >= s.w.Spec().MinReady)
}

func (s surge) count(keep func(*corev1.Pod) bool) int {
	return max(0, count(s.counted, keep)-s.w.surplus())
}

// hasTime lets a replacement that is Ready by the surge timeout see out its minReadySeconds.
func (s surge) hasTime() bool {
	overtime := s.now.Sub(s.record.At) - s.SurgeTimeout
	return overtime < 0 || overtime < s.w.Spec().MinReady && s.count(isReady) >= s.needed
}

// delay is the end of a sentence, or empty.
func (s surge) delay() string {
	if reason := cmp.Or(s.whyCannotStart(s.pod), s.obstacle.delay()); reason != "" {
		return ": " + reason
	}
	return ""
}

// obstructedSince is zero unless an obstacle stands that can end the surge.
func (s surge) obstructedSince() time.Time {
	switch o := s.obstacle; {
	case o.Remedy != placement.AnotherNode, o.isUnknown:
		return cmp.Or(s.Obstructed[s.pod.UID], s.now)
	case len(o.pods) > 0 && s.cluster == nil:
		// A large cluster takes longer to read than one pass waits.
		return s.Obstructed[s.pod.UID]
	}
	return time.Time{}
}

func (s surge) isObstructed() bool {
	patience := obstaclePatience
	if s.obstacle.isUnknown {
		patience = schedulerPatience
	}
	return !s.obstructedSince().IsZero() && s.now.Sub(s.obstructedSince()) >= patience
}

// fallBack gives the pod back before it is evicted. As it is, the ReplicaSet would not notice its end and sit
// out its back-off from a quota, and after a release of version 1 a PodDisruptionBudget could hold it for ever.
func (s surge) fallBack(reason string) Step {
	if s.w.mayRestore(s.pod) && s.patchRefusal(s.pod) == "" {
		return Step{Verb: FallBack, Reason: reason, Patches: s.restorations(s.pod, toBeEvicted)}
	}
	return do(s.stopVerb(), reason)
}

// replacementCannotStart picks as many released pods as there are replacements that will not come.
func (s surge) replacementCannotStart(released *corev1.Pod) bool {
	// A crash can lose the time of the cordon, and the cluster's clock may be behind.
	began := s.Cordoned
	for _, pod := range s.w.released {
		if at := releasedAt(pod); !at.IsZero() && at.Before(began) {
			began = at
		}
	}
	hopeful := count(s.counted, func(pod *corev1.Pod) bool {
		isYoung := createdSince(pod, began.Add(-stopSlack))
		return isReady(pod) || isYoung && !slices.Contains(s.obstacle.pods, pod) && !hasRestarted(pod)
	})
	return s.w.mayRestore(released) && slices.Index(s.w.released, released) < s.needed+s.standIns-hopeful
}

// avoidObstacle falls back, unless the going of a sibling may yet make room. Then the pod gets another turn, alone.
func (s surge) avoidObstacle() Step {
	isSpread := s.obstacle.Filter == placement.Spread
	siblingGoes := slices.ContainsFunc(s.w.pods, func(other *corev1.Pod) bool {
		switch place := slices.Index(s.w.released, other); {
		case other == s.pod || !s.isMoving(other):
			return false
		case place >= 0:
			return !s.isBlocked(other) &&
				(!s.replacementCannotStart(other) || isSpread && place < slices.Index(s.w.released, s.pod))
		}
		return s.isGoing(other) && s.obstacle.quota != "" || isSpread && isActive(other) && surgeJustFailed(other, s.now)
	})
	if siblingGoes && s.patchRefusal(s.pod) == "" {
		return s.awaitTurnAlone()
	}
	return s.fallBack(s.obstacle.reason())
}

func (s surge) awaitTurnAlone() Step {
	reason := s.obstacle.reason() + ", so it waits until other pods have moved"
	return Step{Verb: Restore, Reason: reason, Patches: s.restorations(s.pod, toBeSurgedAlone)}
}
