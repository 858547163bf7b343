package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// UndoPatience is how long a pod that can no longer be given back waits for its surge to finish properly.
const UndoPatience = 20 * time.Second

// A state is read from the cluster anew in each pass. It says which step the pod should take, and the filters
// whether it may now.
//
//	owned ──release──▶ released ──replacement available──▶ replaced ──withdraw──▶ withdrawn ──evict──▶ terminating
//	  │ ◀───restore──────┘ ◀───────────────────reinstate──────────────────────────────┘                    ▲
//	  └───────────────────────────────evict, or delete when its time is up─────────────────────────────────┘
//
// The steps of a pod that is replaced or withdrawn are in withdraw.go.
type state interface{ next() Step }

type (
	owned struct {
		planner
		pod *corev1.Pod
	}
	released    struct{ surge }
	replaced    struct{ surge }
	withdrawn   struct{ surge }
	terminating owned
	// A stray pod is released, but its record cannot be read, or its workload is gone.
	stray owned
)

func (p planner) stateOf(pod *corev1.Pod) state {
	if isTerminating(pod) {
		return terminating{p, pod}
	} else if !IsReleased(pod) {
		return owned{p, pod}
	}
	record, err := releaseOf(pod)
	if err != nil || p.workloadOf(pod).replicaSets == nil {
		return stray{p, pod}
	}
	s := p.surgeOf(pod, record)
	if IsWithdrawn(pod) {
		return withdrawn{s}
	} else if s.count(s.isAvailable) < s.needed || s.isToReturn() {
		return released{s}
	}
	return replaced{s}
}

// next begins with what needs no other object, and so waits for no read.
func (p planner) next(pod *corev1.Pod) Step {
	switch {
	case p.stopsWithMachine(pod):
		return p.nextWithMachine(pod)
	case p.Ignores(pod):
		return do(Ignore, p.whyIgnore(pod))
	case isTerminating(pod):
	case p.retriesExhausted(pod):
		return Step{Verb: Unmovable, Reason: unmovableReason, Expendable: true}
	case p.whyTimeIsUp(pod) != "":
		return Step{Verb: Delete, Forced: true, Reason: p.whyTimeIsUp(pod)}
	case p.Err != nil:
		return do(Wait, p.Err.Error())
	}
	return p.retime(pod, p.filter(pod, p.stateOf(pod).next()))
}

func (o owned) next() Step {
	pod, decision := o.pod, o.decide(o.pod)
	switch _, undoReason := o.undoing(pod); {
	case decision.Action == ToLeave:
		return do(Ignore, decision.Reason)
	case o.calledOff() && (wasReleased(pod) || wasHeld(pod)):
		return o.tidy(pod)
	case o.OnlyHeld:
		return o.nextForHeld(pod, decision)
	case decision.Action == ToRefuse && !o.calledOff():
		return do(Unmovable, decision.Reason)
	case undoReason != "" && !o.goesWithMachine(pod):
		return do(Unmovable, undoReason)
	case o.workloadOf(pod).hasScaledDown(pod):
		return do(Wait, decision.Reason)
	case undoReason != "":
		// Its successor will go with the machine, so that one should be as young as can be.
		return Step{Verb: o.stopVerb(), Reason: undoReason, last: true, tier: awaitsEmptyNode}
	case o.canSurge(pod):
		return o.release(pod, decision.Reason)
	}
	return Step{Verb: o.stopVerb(), Reason: decision.Reason, last: o.goesLast(pod)}
}

func (r released) next() (step Step) {
	pod, refusal := r.pod, r.patchRefusal(r.pod)
	switch undoSince, undoReason := r.undoing(pod); {
	case r.isBeingAdopted():
		step = do(Wait, "its ReplicaSet has yet to take it back")
	case r.isToReturn():
		step = r.restore(pod, r.whyGiveBack())
	case r.w.Strategy().Recreates && replicasOf(r.w.replicaSets[r.record.Hash]) == 0:
		// Its ReplicaSet cannot have it back, and would have deleted it. The next version is starting.
		step = do(Delete, r.whyAlone())
	case undoReason != "" && r.w.mayRestore(pod):
		step = do(Unmovable, refusal)
	case !undoSince.IsZero() && r.now.Sub(undoSince) >= UndoPatience:
		step = Step{Verb: r.stopVerb(), Reason: noPlaceReason, Replaced: r.count(isReady) >= r.needed}
	case !undoSince.IsZero():
		step = do(Wait, noPlaceReason+", so it serves until its replacement is available")
	case r.whyAlone() != "":
		step = r.fallBack(r.whyAlone())
	default:
		step = r.awaitReplacement()
	}
	step.Obstructed = r.obstructedSince()
	return step
}

const noPlaceReason = "its ReplicaSet has no place for it any more"

func (s surge) isBeingAdopted() bool {
	return awaitsAdoption(s.pod) && s.w.replicaSets[s.record.Hash] != nil
}

func (s surge) isToReturn() bool {
	return s.isBeingAdopted() || s.whyGiveBack() != "" && s.patchRefusal(s.pod) == ""
}

func (t terminating) next() Step {
	switch {
	case t.seesNoStop():
		return do(Ignore, "its kubelet is gone, and cannot confirm that it has stopped")
	case !t.isStopping(t.pod):
		return do(Ignore, "its grace period is over")
	}
	return do(Wait, "it is stopping")
}

func (s stray) next() Step {
	switch _, err := releaseOf(s.pod); {
	case err == nil:
		return do(s.stopVerb(), s.decide(s.pod).Reason)
	case s.machineGoes():
		return do(Blocked, err.Error())
	default:
		return do(Unmovable, err.Error())
	}
}

// undoing says why the pod's workload is to stay where it is, if it is, and since when if that is known.
func (p planner) undoing(pod *corev1.Pod) (since time.Time, reason string) {
	switch failed := p.FailedSurges[p.workloadOf(pod).Owner().UID]; {
	case !failed.GaveUp.IsZero():
		return failed.GaveUp, "no replacement became available within --surge-timeout" + failed.Delay +
			"; or pass --evict-after-timeout"
	case p.triesLeft(pod) <= 0:
		return p.CalledOff, unmovableReason
	case p.calledOff():
		return p.CalledOff, "the drain was called off"
	case p.OnlyHeld && IsReleased(pod):
		return time.Time{}, p.whyHoldIsUndone(pod)
	}
	return time.Time{}, ""
}
