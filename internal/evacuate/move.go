package evacuate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// UndoPatience is how long a pod that can no longer be given back waits for its move to finish properly.
const UndoPatience = 20 * time.Second

// A move is a released pod, and how far its replacement has got.
type move struct {
	view
	pod     *corev1.Pod
	w       *workload
	record  release
	blocked obstacle
	// needed is how many pods must be available before it goes. counted are the owned ones that may count.
	needed  int
	counted []*corev1.Pod
}

// nextForReleased keeps a pod that its own request or budget holds. Where the machine stays, it is given back if it can be.
func (v view) nextForReleased(pod *corev1.Pod, decision Decision) step {
	w, next := v.workloads[pod.UID], v.stop(decision.Reason)
	record, err := releaseOf(pod)
	switch {
	case err != nil && v.machineGoes():
		return do(Hold, err.Error())
	case err != nil:
		return do(Stay, err.Error())
	case decision.Action == Surge:
		next = v.moveOf(pod, record).next()
	}
	never, request := v.whyNeverEvicted(pod), whyWait(pod, v.now)
	switch held := cmp.Or(request, never); {
	case held == "", next.verb.patches(), awaitsAdoption(pod), never == "" && next.replaced && v.waitCannotEnd(pod):
		return next
	case !v.machineGoes() && w.mayRestore(pod) && v.refusal(w) == "":
		return do(Restore, held)
	case next.verb != v.stopVerb():
		return next
	case v.calledOff() || request == "" && !v.machineGoes():
		return do(Stay, held)
	default:
		return step{verb: Hold, reason: held, replaced: next.replaced}
	}
}

func (v view) moveOf(pod *corev1.Pod, record release) move {
	w := v.workloads[pod.UID]
	_, undoReason := v.undoing(pod)
	m := move{view: v, pod: pod, w: w, record: record, blocked: v.obstacle(pod)}
	m.counted = matching(w.owned(), func(other *corev1.Pod) bool { return undoReason != "" || !v.isStray(other) })
	// In a Deployment that was short, the floor can be reached by a pod that was already starting, and is no replacement.
	uncreated := max(0, replicasOf(w.replicaSets[record.Hash])-len(withHash(w.owned(), record.Hash)))
	withReplacements := uncreated + len(matching(m.counted, func(other *corev1.Pod) bool {
		return m.isAvailable(other) || hashOf(other) == record.Hash && createdSince(other, record.At)
	}))
	m.needed = min(w.replicas(), max(record.Floor, min(withReplacements, cmp.Or(record.Replicas, w.replicas()))))
	return m
}

func (m move) next() step {
	pod, w, blocked := m.pod, m.w, m.blocked
	undoSince, undoReason := m.undoing(pod)
	available := m.count(m.isAvailable)
	isObstructed := !m.obstructed.IsZero() && m.now.Sub(m.obstructed) >= obstaclePatience

	switch {
	case awaitsAdoption(pod) && w.replicaSets[hashOf(pod)] != nil:
		return do(Wait, "its ReplicaSet has yet to take it back")
	case w.retires(pod) && (w.replicas() == 0 || w.recreates()) && m.refusal(w) == "":
		// The ReplicaSet then stops it as it stopped the others, where a budget could block an eviction for ever.
		return do(Restore, "its Deployment no longer wants it")
	case undoReason != "" && w.mayRestore(pod) && m.refusal(w) != "":
		return do(Stay, m.refusal(w))
	case undoReason != "" && w.mayRestore(pod):
		return do(Restore, undoReason)
	case blocked.isQuota && slices.ContainsFunc(w.pods, m.isStoppingSibling) && m.isWithoutHope():
		// With no wait, since each refusal doubles the ReplicaSet's back-off.
		return m.avoid()
	case blocked.isQuota && available >= min(m.record.Floor, w.replicas()):
		return m.fallBack(blocked.reason())
	case available >= m.needed:
		return m.finish()
	case !undoSince.IsZero() && m.now.Sub(undoSince) >= UndoPatience:
		return step{verb: m.stopVerb(), reason: "its ReplicaSet has no place for it any more", replaced: m.count(isReady) >= m.needed}
	case !undoSince.IsZero():
		return do(Wait, "its ReplicaSet has no place for it any more, so it serves until its replacement is available")
	case w.recreates():
		return m.fallBack("its Deployment has changed to the Recreate strategy")
	case isObstructed && m.awaitsNodeDeletion(blocked) && available+len(blocked.pods) >= m.needed:
		return step{verb: m.stopVerb(), reason: blocked.reason(), last: true}
	case isObstructed && blocked.remedy == eviction && m.isWithoutHope():
		return m.avoid()
	case m.hasTime():
		return do(Wait, fmt.Sprintf("it serves until its Deployment has %d other pods available, and it has %d%s", m.needed, available, m.delay()))
	}
	return m.timeOut()
}

func (m move) isAvailable(pod *corev1.Pod) bool { return m.w.isAvailable(pod, m.now) }

func (m move) count(keep func(*corev1.Pod) bool) int {
	return max(0, len(matching(m.counted, keep))-m.w.surplus())
}

// hasTime lets a replacement that is Ready by the surge timeout see out its minReadySeconds.
func (m move) hasTime() bool {
	overtime := m.now.Sub(m.record.At) - m.SurgeTimeout
	return overtime < 0 || overtime < m.w.minReady && m.count(isReady) >= m.needed
}

// delay is the end of a sentence, or empty.
func (m move) delay() string {
	switch {
	case m.blocked.rule != "":
		return ": " + m.blocked.reason()
	case slices.ContainsFunc(m.counted, func(pod *corev1.Pod) bool { return whyUnschedulable(pod) != "" }):
		return ": a replacement has no node to run on: add one, or make room"
	}
	return ""
}

func (m move) finish() step {
	// Until it goes it keeps one of its Deployment's turns, for which another node may be waiting.
	isAwaited := func(other *corev1.Pod) bool { return m.isBoundTo(Surge, other) }
	last := m.goesLast(m.pod) && !m.calledOff() && !slices.ContainsFunc(m.w.owned(), isAwaited)
	return step{verb: m.stopVerb(), reason: "its replacement is available", replaced: true, last: last}
}

// fallBack gives the pod back before it is evicted. As it is, the ReplicaSet would not notice its end and
// sit out its back-off from a quota, and after a release of version 1 a budget could hold it for ever.
func (m move) fallBack(reason string) step {
	if m.w.mayRestore(m.pod) && m.refusal(m.w) == "" {
		return do(FallBack, reason)
	}
	return m.stop(reason)
}

// isWithoutHope picks as many released pods as there are replacements that will not come.
func (m move) isWithoutHope() bool {
	hopeful := matching(m.counted, func(pod *corev1.Pod) bool {
		isYoung := createdSince(pod, m.Cordoned) || createdSince(pod, m.record.At)
		return isReady(pod) || isYoung && !slices.Contains(m.blocked.pods, pod) && !hasRestarted(pod)
	})
	return m.w.mayRestore(m.pod) && slices.Index(m.w.released(), m.pod) < m.needed-len(hopeful)
}

func (m move) isStoppingSibling(other *corev1.Pod) bool {
	return m.isDraining(other) && m.isStopping(other)
}

// avoid falls back, unless the going of a sibling may yet make room. Then the pod gets another turn, alone.
func (m move) avoid() step {
	released, isSpread := m.w.released(), m.blocked.rule == hardSpread
	siblingGoes := slices.ContainsFunc(m.w.pods, func(other *corev1.Pod) bool {
		if other == m.pod || !m.isMoving(other) {
			return false
		}
		if slices.Contains(released, other) {
			sibling := m
			sibling.pod = other
			return !m.isHeld(other) && (!sibling.isWithoutHope() || isSpread && slices.Index(released, other) < slices.Index(released, m.pod))
		}
		return m.isStopping(other) && m.blocked.isQuota || isSpread && isActive(other) && surgeJustFailed(other, m.now)
	})
	if siblingGoes && m.refusal(m.w) == "" {
		return step{verb: Restore, reason: m.blocked.reason() + ", so it waits until its siblings have moved", alone: true}
	}
	return m.fallBack(m.blocked.reason())
}

func (m move) timeOut() step {
	switch {
	case !m.EvictAfterTimeout && m.blocked.remedy != anotherNodeOrEviction:
		return step{verb: GiveUp, reason: "the surge has timed out" + m.delay(), cause: m.delay()}
	case !m.w.mayRestore(m.pod) && slices.ContainsFunc(m.w.released(), m.w.mayRestore):
		return do(Wait, "its replacement is Ready, and it goes once its siblings have been given back")
	}
	return m.fallBack("the surge has timed out with no replacement available" + m.delay())
}
