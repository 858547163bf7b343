package evacuate

import (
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
	pod *corev1.Pod
	w   *workload
	// needed is how many pods must be available before it goes. counted are the owned ones that may count.
	needed  int
	counted []*corev1.Pod
}

func (v view) nextForReleased(pod *corev1.Pod) step {
	record, err := releaseOf(pod)
	if err != nil && v.machineGoes() {
		return do(Hold, err.Error())
	} else if err != nil {
		return do(Stay, err.Error())
	}
	w := v.workloads[pod.UID]
	undoSince, undoReason := v.undoing(pod)
	m := move{view: v, pod: pod, w: w, needed: min(record.Floor, w.replicas())}
	m.counted = matching(w.owned(), func(other *corev1.Pod) bool { return undoReason != "" || !v.isStray(other) })
	available := m.count(func(other *corev1.Pod) bool { return w.isAvailable(other, v.now) })
	blocked := v.obstacle(pod)

	switch {
	case awaitsAdoption(pod) && w.replicaSets[hashOf(pod)] != nil:
		return do(Wait, "its ReplicaSet has yet to take it back")
	case w.retires(pod) && (w.replicas() == 0 || w.recreates()) && v.refusal(w) == "":
		// The ReplicaSet then stops it as it stopped the others, where a budget could block an eviction for ever.
		return do(Restore, "its Deployment no longer wants it")
	case undoReason != "" && w.mayRestore(pod) && v.refusal(w) != "":
		return do(Stay, v.refusal(w))
	case undoReason != "" && w.mayRestore(pod):
		return do(Restore, undoReason)
	case available >= m.needed && blocked.isQuota:
		return m.fallBack(blocked.reason)
	case available >= m.needed:
		return m.finish()
	case !undoSince.IsZero() && v.now.Sub(undoSince) >= UndoPatience:
		return step{verb: v.stopVerb(), reason: "its ReplicaSet has no place for it any more", replaced: m.count(isReady) >= m.needed}
	case !undoSince.IsZero():
		return do(Wait, "its ReplicaSet has no place for it any more, so it serves until its replacement is available")
	case w.recreates():
		return m.fallBack("its Deployment has changed to the Recreate strategy")
	case !v.obstructed.IsZero() && v.now.Sub(v.obstructed) >= obstaclePatience && m.isWithoutHope(blocked):
		return m.avoid(blocked)
	case v.now.Sub(record.At) < v.SurgeTimeout:
		return do(Wait, fmt.Sprintf("it serves until its Deployment has %d other pods available, and it has %d%s", m.needed, available, m.delay()))
	}
	return m.timeOut()
}

func (m move) count(keep func(*corev1.Pod) bool) int {
	return max(0, len(matching(m.counted, keep))-m.w.surplus())
}

func (m move) delay() string {
	if slices.ContainsFunc(m.counted, func(pod *corev1.Pod) bool { return whyUnschedulable(pod) != "" }) {
		return ": a replacement has no node to run on"
	}
	return ""
}

func (m move) finish() step {
	next := m.stopReplaced("its replacement is available")
	// Until it goes it keeps one of its Deployment's turns, for which another node may be waiting.
	next.last = isCritical(m.pod) && !m.calledOff() && !slices.ContainsFunc(m.w.owned(), func(other *corev1.Pod) bool { return m.isBoundTo(Surge, other) })
	return next
}

func (m move) stopReplaced(reason string) step {
	return step{verb: m.stopVerb(), reason: reason, replaced: true}
}

// fallBack gives the pod back before it is evicted. As it is, a budget that counts no owner for it could
// hold it for ever, and the ReplicaSet would not notice its end and sit out its back-off from a quota.
func (m move) fallBack(reason string) step {
	if m.w.mayRestore(m.pod) && m.refusal(m.w) == "" {
		return do(FallBack, reason)
	}
	return m.stop(reason)
}

// isWithoutHope picks as many released pods as there are replacements that will not come.
func (m move) isWithoutHope(blocked obstacle) bool {
	hopeful := matching(m.counted, func(pod *corev1.Pod) bool {
		return isReady(pod) || !slices.Contains(blocked.pods, pod) && !hasRestarted(pod)
	})
	return m.w.mayRestore(m.pod) && slices.Index(m.w.released(), m.pod) < m.needed-len(hopeful)
}

// avoid falls back, unless the going of a sibling may yet make room. Then the pod gets another turn, alone.
func (m move) avoid(blocked obstacle) step {
	released := m.w.released()
	siblingGoes := slices.ContainsFunc(m.w.pods, func(other *corev1.Pod) bool {
		if other == m.pod || !m.isDraining(other) {
			return false
		}
		if slices.Contains(released, other) {
			sibling := m
			sibling.pod = other
			return !sibling.isWithoutHope(blocked) || blocked.isSpread && slices.Index(released, other) < slices.Index(released, m.pod)
		}
		return m.isStopping(other) && (blocked.isQuota || blocked.isSpread) || blocked.isSpread && surgeJustFailed(other, m.now)
	})
	if siblingGoes && m.refusal(m.w) == "" {
		return do(Restore, blocked.reason+", so it waits until its siblings have moved")
	}
	return m.fallBack(blocked.reason)
}

func (m move) timeOut() step {
	switch {
	case m.count(isReady) >= m.needed:
		return m.stopReplaced("the surge has timed out, and its replacement is Ready")
	case !m.EvictAfterTimeout:
		return do(GiveUp, "the surge has timed out")
	case !m.w.mayRestore(m.pod) && slices.ContainsFunc(m.w.released(), m.w.mayRestore):
		return do(Wait, "its replacement is Ready, and it goes once its siblings have been given back")
	}
	return m.fallBack("the surge has timed out with no replacement available")
}
