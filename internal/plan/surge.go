package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// UndoPatience is how long a pod that can no longer be given back waits for its surge to finish properly.
const UndoPatience = 20 * time.Second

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
}

// nextForReleased keeps a pod that its own request or a PodDisruptionBudget holds.
// Where the machine stays, such a pod is given back if it can be.
func (p planner) nextForReleased(pod *corev1.Pod, decision Decision) Step {
	step := do(p.stopVerb(), decision.Reason)
	switch record, err := releaseOf(pod); {
	case err != nil && p.machineGoes():
		return do(Blocked, err.Error())
	case err != nil:
		return do(Unmovable, err.Error())
	case decision.Action == ToSurge:
		s := p.surgeOf(pod, record)
		step = s.next()
		step.Obstructed = s.obstructedSince()
	}
	never, request := p.whyNeverEvicted(pod), whyWait(pod, p.now)
	switch held := cmp.Or(request, never); {
	case held == "", step.Patches != nil, awaitsAdoption(pod), never == "" && step.Replaced && p.waitCannotEnd(pod):
		return step
	case !p.machineGoes() && p.workloadOf(pod).mayRestore(pod) && p.patchRefusal(pod) == "":
		return p.restore(pod, held)
	case step.Verb != p.stopVerb():
		return step
	case p.calledOff() || request == "" && !p.machineGoes():
		return do(Unmovable, held)
	default:
		return Step{Verb: Blocked, Reason: held, Replaced: step.Replaced}
	}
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
	uncreated := max(0, replicasOf(w.replicaSets[record.Hash])-len(withHash(w.owned, record.Hash)))
	withReplacements := uncreated + count(s.counted, func(other *corev1.Pod) bool {
		return s.isAvailable(other) || HashOf(other) == record.Hash && createdSince(other, record.At)
	})
	s.needed = min(w.replicas(), max(record.Floor, min(withReplacements, cmp.Or(record.Replicas, w.replicas()))))
	return s
}

func (s surge) next() Step {
	pod, w, obstacle, refusal := s.pod, s.w, s.obstacle, s.patchRefusal(s.pod)
	undoSince, undoReason := s.undoing(pod)
	available, recreates := s.count(s.isAvailable), w.Strategy().Recreates
	isObstructed := !s.obstructedSince().IsZero() && s.now.Sub(s.obstructedSince()) >= obstaclePatience
	switch {
	case awaitsAdoption(pod) && w.replicaSets[HashOf(pod)] != nil:
		return do(Wait, "its ReplicaSet has yet to take it back")
	case w.hasScaledDown(pod) && (w.replicas() == 0 || recreates) && refusal == "":
		// The ReplicaSet then stops it as it stopped the others, where an eviction could be refused for ever.
		return s.restore(pod, "its "+w.kind()+" no longer wants it")
	case undoReason != "" && w.mayRestore(pod) && refusal != "":
		return do(Unmovable, refusal)
	case undoReason != "" && w.mayRestore(pod):
		return s.restore(pod, undoReason)
	case obstacle.isQuota && slices.ContainsFunc(w.pods, s.isMakingRoom) && s.isWithoutHope(pod):
		// With no wait, since each refusal doubles the ReplicaSet's back-off.
		return s.avoidObstacle()
	case obstacle.isQuota && available >= min(s.record.Floor, w.replicas()):
		return s.fallBack(obstacle.reason())
	case available >= s.needed:
		// Until it goes it keeps one of its workload's turns, for which another node may be waiting.
		isAwaited := func(other *corev1.Pod) bool { return s.isBoundTo(ToSurge, other) }
		last := s.goesLast(pod) && !s.calledOff() && !slices.ContainsFunc(w.whole().owned, isAwaited)
		return Step{Verb: s.stopVerb(), Reason: "its replacement is available", Replaced: true, last: last}
	case !undoSince.IsZero() && s.now.Sub(undoSince) >= UndoPatience:
		const reason = "its ReplicaSet has no place for it any more"
		return Step{Verb: s.stopVerb(), Reason: reason, Replaced: s.count(isReady) >= s.needed}
	case !undoSince.IsZero():
		return do(Wait, "its ReplicaSet has no place for it any more, so it serves until its replacement is available")
	case recreates:
		return s.fallBack("its " + w.kind() + " has changed to the Recreate strategy")
	case isObstructed && s.awaitsNodeDeletion(obstacle) && available+len(obstacle.pods) >= s.needed:
		return Step{Verb: s.stopVerb(), Reason: obstacle.reason(), last: true}
	case isObstructed && obstacle.Remedy == placement.Eviction && s.isWithoutHope(pod):
		return s.avoidObstacle()
	case s.hasTime():
		const format = "waiting for a replacement (%s %s: %d of %d available)%s"
		return do(Wait, fmt.Sprintf(format, w.kind(), w.Owner().Name, available, s.needed, s.delay()))
	case !s.EvictAfterTimeout:
		return Step{Verb: GiveUp, Reason: "the surge has timed out" + s.delay(), Cause: s.delay()}
	case !w.mayRestore(pod) && slices.ContainsFunc(w.released, w.mayRestore):
		return do(Wait, "its replacement is Ready, and it goes once its siblings have been given back")
	}
	return s.fallBack("the surge has timed out with no replacement available" + s.delay())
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
	const noNode = ": a replacement has no node to run on"
	switch o := s.obstacle; {
	case len(o.pods) == 0:
		return ""
	case o.awaitsStop:
		return noNode + " while another of its pods is stopping"
	case o.isUnknown:
		return noNode + ", " + ForUnknownCause(o.pods[0])
	case o.Filter == 0 || o.IsLackOfRoom():
		return noNode + ": add one, or make room"
	}
	return ": " + s.obstacle.reason()
}

// obstructedSince is zero unless an obstacle stands that can end the surge.
func (s surge) obstructedSince() time.Time {
	switch {
	case s.obstacle.Remedy != placement.AnotherNode:
		return cmp.Or(s.Obstructed[s.pod.UID], s.now)
	case len(s.obstacle.pods) > 0 && s.cluster == nil:
		// A large cluster takes longer to read than one pass waits.
		return s.Obstructed[s.pod.UID]
	}
	return time.Time{}
}

// fallBack gives the pod back before it is evicted. As it is, the ReplicaSet would not notice its end and sit
// out its back-off from a quota, and after a release of version 1 a PodDisruptionBudget could hold it for ever.
func (s surge) fallBack(reason string) Step {
	if s.w.mayRestore(s.pod) && s.patchRefusal(s.pod) == "" {
		return Step{Verb: FallBack, Reason: reason, Patches: s.restorations(s.pod, toBeEvicted)}
	}
	return do(s.stopVerb(), reason)
}

// isWithoutHope picks as many released pods as there are replacements that will not come.
func (s surge) isWithoutHope(released *corev1.Pod) bool {
	hopeful := count(s.counted, func(pod *corev1.Pod) bool {
		isYoung := createdSince(pod, s.Cordoned) || createdSince(pod, s.record.At)
		return isReady(pod) || isYoung && !slices.Contains(s.obstacle.pods, pod) && !hasRestarted(pod)
	})
	return s.w.mayRestore(released) && slices.Index(s.w.released, released) < s.needed-hopeful
}

// avoidObstacle falls back, unless the going of a sibling may yet make room. Then the pod gets another turn, alone.
func (s surge) avoidObstacle() Step {
	isSpread := s.obstacle.Filter == placement.Spread
	siblingGoes := slices.ContainsFunc(s.w.pods, func(other *corev1.Pod) bool {
		switch place := slices.Index(s.w.released, other); {
		case other == s.pod || !s.isMoving(other):
			return false
		case place >= 0:
			return !s.isBlocked(other) && (!s.isWithoutHope(other) || isSpread && place < slices.Index(s.w.released, s.pod))
		}
		return s.isStopping(other) && s.obstacle.isQuota || isSpread && isActive(other) && surgeJustFailed(other, s.now)
	})
	if siblingGoes && s.patchRefusal(s.pod) == "" {
		reason := s.obstacle.reason() + ", so it waits until its siblings have moved"
		return Step{Verb: Restore, Reason: reason, Patches: s.restorations(s.pod, toBeSurgedAlone)}
	}
	return s.fallBack(s.obstacle.reason())
}
