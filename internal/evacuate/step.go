package evacuate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A Verb is a kind of step.
type Verb string

// Verbs that write nothing.
const (
	// Skip: the pod does not hold up the drain.
	Skip Verb = "leave"
	// Wait: its move is under way, or its turn has not come.
	Wait Verb = "wait"
	// Hold: it is kept on the node for a reason that its owner should hear of.
	Hold Verb = "hold"
	// Stay: this drain will not move it.
	Stay Verb = "stay"
	// GiveUp: this drain will move no more pods of its Deployment.
	GiveUp Verb = "give up"
)

// Verbs that write.
const (
	// Release takes a pod from its ReplicaSet, and Restore gives it back.
	Release Verb = "release"
	Restore Verb = "restore"
	// FallBack gives it back to be evicted.
	FallBack Verb = "fall back"
	// Tidy removes what is left of a release after the pod was adopted.
	Tidy Verb = "tidy"
	// Stop evicts, and Delete goes past any budget.
	Stop   Verb = "evict"
	Delete Verb = "delete"
)

func (v Verb) patches() bool { return v == Release || v == Restore || v == FallBack || v == Tidy }
func (v Verb) writes() bool  { return v.patches() || v == Stop || v == Delete }

// A step is the one thing to do about a pod right now.
type step struct {
	verb   Verb
	reason string
	// last puts the step off until no other pod is left to move on the node.
	last bool
	// replaced is whether a pod that is stopped has a Ready replacement.
	replaced bool
	// forced is a delete for which an eviction is tried first.
	forced bool
	// alone marks a pod that is given back, so that it is surged with no sibling beside it.
	alone bool
	// cause is what kept the replacement of a pod that is given up on.
	cause string
}

func do(verb Verb, reason string) step { return step{verb: verb, reason: reason} }

const pausedReason = "its node's group is paused"

// next is a pod's step. Under a pause a pod may still be given back, unless that is in order to evict it.
func (v view) next(pod *corev1.Pod) step {
	if v.StopsDaemons && isStoppedWithMachine(pod, v.now) {
		return v.nextForDaemon(pod)
	}
	next := v.nextUnlessPaused(pod)
	switch disrupts := slices.Contains([]Verb{Release, FallBack, Stop, Delete}, next.verb); {
	case !v.Paused || !disrupts || v.timeIsUp(pod, v.now):
		return next
	case v.calledOff():
		return do(Stay, pausedReason)
	}
	return do(Hold, pausedReason)
}

// nextUnlessPaused turns a pod's decision into a step, by the clock and by how its siblings stand.
func (v view) nextUnlessPaused(pod *corev1.Pod) step {
	decision := v.decide(pod)
	switch {
	case decision.Action == Leave:
		return do(Skip, decision.Reason)
	case isTerminating(pod) && v.Dead:
		return do(Skip, "its kubelet is gone, and cannot confirm that it has stopped")
	case isTerminating(pod) && !v.isStopping(pod):
		return do(Skip, "its grace period is over")
	case isTerminating(pod):
		return do(Wait, decision.Reason)
	case v.hasHadLastTry(pod):
		return do(Stay, unmovableReason)
	case v.timeIsUp(pod, v.now) && v.Dead:
		return step{verb: Delete, forced: true, reason: "its kubelet is gone"}
	case v.timeIsUp(pod, v.now):
		return step{verb: Delete, forced: true, reason: "only its time to stop is left before the machine goes"}
	case v.unknown != nil:
		return do(Wait, v.unknown.Error())
	case isReleased(pod):
		return v.nextForReleased(pod, decision)
	}
	return v.nextForOwned(pod, decision)
}

func (v view) nextForOwned(pod *corev1.Pod, decision Decision) step {
	switch _, undoReason := v.undoing(pod); {
	case v.calledOff() && wasReleased(pod):
		return do(Tidy, "its ReplicaSet has taken it back")
	case decision.Action == Refuse:
		return do(Stay, decision.Reason)
	case undoReason != "" && !v.machineGoes():
		return do(Stay, undoReason)
	case decision.Action == Await, decision.Action == Blocked:
		return v.nextForHeld(pod, decision)
	case undoReason != "":
		// Its successor will go with the machine, so that one should be as young as can be.
		return step{verb: v.stopVerb(), reason: undoReason, last: true}
	case decision.Action == Evict:
		return v.nextToEvict(pod, decision)
	}
	return v.nextToRelease(pod, decision)
}

func (v view) nextToEvict(pod *corev1.Pod, decision Decision) step {
	if v.Unreachable {
		return do(Hold, "its node is unreachable, and gets a short time to return")
	}
	if v.mayBeCountedOn(pod) {
		return do(Wait, "it is a replacement that another drain may be counting on")
	}
	if v.isLastReady(pod) {
		return do(Hold, fmt.Sprintf("it is the last Ready pod of its %s, and waits for another", v.workloads[pod.UID].kind))
	}
	if name := v.budgetWithoutShare(pod); name != "" {
		return do(Hold, fmt.Sprintf("budget %s allows no disruption, apart from those of pods that are surged", name))
	}
	return step{verb: v.stopVerb(), reason: decision.Reason, last: v.goesLast(pod)}
}

// goesLast keeps a critical pod for half of its time at most, so that its budget can still have its siblings go one by one.
func (v view) goesLast(pod *corev1.Pod) bool {
	return isCritical(pod) && (!v.machineGoes() || v.now.Sub(v.Began) < v.forcedAt(pod).Sub(v.now))
}

func (v view) stop(reason string) step { return do(v.stopVerb(), reason) }

func (p Policy) stopVerb() Verb {
	if p.DisableEviction {
		return Delete
	}
	return Stop
}

// undoing says why the pod's workload is to stay where it is, if it is, and since when if that is known.
func (v view) undoing(pod *corev1.Pod) (since time.Time, reason string) {
	switch learnt := v.lessons[v.lessonKey(v.workloads[pod.UID])]; {
	case !learnt.gaveUp.IsZero():
		return learnt.gaveUp, "no replacement became available within --surge-timeout" + cmp.Or(learnt.cause, ": see why its new pod is not Ready") +
			"; or pass --evict-after-timeout"
	case v.isUnmovable(pod):
		return v.CalledOff, unmovableReason
	case v.calledOff():
		return v.CalledOff, "the drain was called off"
	}
	return time.Time{}, ""
}
