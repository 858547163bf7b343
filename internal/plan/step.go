package plan

import (
	"cmp"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// A Verb is a kind of step. The words are part of the log, and of status's JSON.
type Verb string

// The verbs. Those from Release on write to the pod.
const (
	Ignore    Verb = "leave"     // the pod does not hold up the drain
	Wait      Verb = "wait"      // its move is under way, or its turn has not come
	Blocked   Verb = "hold"      // it keeps running, for a reason that its owner should hear of
	Unmovable Verb = "stay"      // this drain will not move it
	GiveUp    Verb = "give up"   // this drain will move no more pods of its workload
	Release   Verb = "release"   // take it from its ReplicaSet, which starts a replacement
	Restore   Verb = "restore"   // give it back
	FallBack  Verb = "fall back" // give it back, to be evicted
	Tidy      Verb = "tidy"      // remove what is left of a release or a hold, now that its ReplicaSet has it
	Disown    Verb = "disown"    // take it from its Rollout's control, so that its budget lets it go
	EndHold   Verb = "end hold"  // let the drainer that asked for its eviction have it
	Evict     Verb = "evict"
	Delete    Verb = "delete"
)

const pausedReason = "its node's group is paused"

// A Step is the one thing to do about a pod right now.
type Step struct {
	Pod    *corev1.Pod
	Verb   Verb
	Reason string

	// Patches are the states that the pod may be patched to, best first. Admission control may refuse any of them.
	Patches iter.Seq[*corev1.Pod]
	// Stop is how to stop the pod, for Evict and Delete.
	Stop *Stop
	// StopsBy is the end of the pod's grace period, if it is stopping or once Stop has worked.
	StopsBy time.Time
	// Replaced is whether the pod has a Ready replacement, and Forced whether its time is up.
	Replaced, Forced bool
	// Expendable is whether the machine may go although the pod is Unmovable.
	Expendable bool
	// Caveat names a PodDisruptionBudget that is likely to refuse an eviction.
	Caveat string
	// KeepsReady is whether the pod is kept as the last Ready one of its workload. Other nodes' drains wait to hear that.
	KeepsReady bool

	// These come back in later orders.
	Workload   types.UID
	Controller string
	// Returned is whether the step sends away a pod that came to the node after its cordon.
	Returned bool
	// Obstructed is since when the pod's replacement has had an obstacle, and Cause what kept it until a GiveUp.
	Obstructed time.Time
	Cause      string

	// last puts the step off until the node's other pods have stopped.
	last bool
	// read is the pod's workload, or nil if its namespace was not read.
	read *workloadPods
}

// Holds is whether the drain has to go on for this pod.
func (s Step) Holds() bool { return s.Verb != Ignore && s.Verb != Unmovable }

// Writes is whether taking the step changes the pod.
func (s Step) Writes() bool { return s.Patches != nil || s.Stop != nil }

func do(verb Verb, reason string) Step { return Step{Verb: verb, Reason: reason} }

// Next has a step for each of the snapshot's pods, in their order. The steps may be taken all at once: each was
// worked out from all the pods of its workload, as were those of the drains on other nodes.
func Next(s Snapshot, order Order, now time.Time) []Step {
	planners := make([]planner, len(s.Pods))
	steps := make([]Step, len(s.Pods))
	othersHold := false
	for i, listed := range s.Pods {
		p, pod := s.plannerFor(listed, order, now)
		planners[i], steps[i] = p, p.next(pod)
		steps[i].Pod = pod
		othersHold = othersHold || steps[i].Holds() && !steps[i].last && !IsCritical(pod)
	}
	for i, step := range steps {
		if step.last && othersHold {
			step.Verb, step.Forced, step.Patches = Blocked, false, nil
			step.Reason = "it goes last, once the node's other pods have stopped"
		}
		steps[i] = planners[i].complete(step)
	}
	return steps
}

// complete adds what a drain needs in order to take the step, and to remember it.
func (p planner) complete(step Step) Step {
	pod := step.Pod
	step.Reason = printable.Text(step.Reason)
	step.Workload = p.workloadOf(pod).Owner().UID
	step.Controller = p.controllerOf(pod)
	if p.Err == nil && p.Moves(pod) {
		step.read = p.workloadOf(pod)
	}
	if step.Verb == Evict || step.Verb == Delete {
		step.Stop = p.howToStop(step)
	}
	if step.Verb == Evict {
		step.Caveat = p.caveat(pod, p.decide(pod).Action)
	}
	if step.Stop != nil || isTerminating(pod) {
		step.StopsBy = p.stopsBy(pod)
	}
	step.Returned = (step.Stop != nil || step.Verb == Release) && !IsReleased(pod) && !IsDaemon(pod) && p.cameBack(pod)
	return step
}

// next lets a pod be given back under a pause, unless that is in order to evict it.
func (p planner) next(pod *corev1.Pod) Step {
	if p.StopsDaemons && StopsWithMachine(pod, p.now) {
		return p.nextForDaemon(pod)
	}
	step := p.nextUnlessPaused(pod, p.decide(pod))
	switch disrupts := slices.Contains([]Verb{Release, FallBack, Disown, Evict, Delete}, step.Verb); {
	case !p.Paused || !disrupts || step.Forced:
		return step
	case p.calledOff():
		return do(Unmovable, pausedReason)
	}
	return do(Blocked, pausedReason)
}

func (p planner) nextUnlessPaused(pod *corev1.Pod, decision Decision) Step {
	switch _, undoReason := p.undoing(pod); {
	case decision.Action == ToLeave:
		return do(Ignore, decision.Reason)
	case isTerminating(pod) && p.Dead:
		return do(Ignore, "its kubelet is gone, and cannot confirm that it has stopped")
	case isTerminating(pod) && !p.isStopping(pod):
		return do(Ignore, "its grace period is over")
	case isTerminating(pod):
		return do(Wait, decision.Reason)
	case p.hasHadLastTry(pod):
		return Step{Verb: Unmovable, Reason: unmovableReason, Expendable: true}
	case p.timeIsUp(pod) && p.Dead:
		return Step{Verb: Delete, Forced: true, Reason: "its kubelet is gone"}
	case p.timeIsUp(pod):
		return Step{Verb: Delete, Forced: true, Reason: "only its time to stop is left before the machine goes"}
	case p.Err != nil:
		return do(Wait, p.Err.Error())
	case IsReleased(pod):
		return p.aroundMiscount(pod, p.nextForReleased(pod, decision))
	case p.calledOff() && (wasReleased(pod) || wasHeld(pod)):
		return p.tidy(pod)
	case p.OnlyHeld:
		return p.nextForHeld(pod, decision)
	case decision.Action == ToRefuse:
		return do(Unmovable, decision.Reason)
	case undoReason != "" && !p.goesWithMachine(pod):
		return do(Unmovable, undoReason)
	case decision.Action == ToAwait, decision.Action == ToBlock:
		return p.nextForBlocked(pod, decision)
	case undoReason != "":
		// Its successor will go with the machine, so that one should be as young as can be.
		return Step{Verb: p.stopVerb(), Reason: undoReason, last: true}
	case decision.Action == ToEvict:
		return p.nextToEvict(pod, decision)
	case p.pdbThatWouldStrand(pod) != "":
		return do(Blocked, p.whyStranded(pod))
	}
	return p.releaseInTurn(pod, decision)
}

// nextForBlocked keeps a pod that asks to wait, or that can never be evicted. It is replaced before it is forced.
func (p planner) nextForBlocked(pod *corev1.Pod, decision Decision) Step {
	switch {
	case p.machineGoes() && p.canSurge(pod) && p.ForcedAt(pod).Sub(p.now) <= p.SurgeTimeout:
		return p.release(pod, decision.Reason+", but the machine goes regardless")
	case decision.Action == ToBlock && !p.machineGoes() && !p.pdbMayRecover(pod):
		return do(Unmovable, decision.Reason)
	}
	return do(Blocked, decision.Reason)
}

// undoing says why the pod's workload is to stay where it is, if it is, and since when if that is known.
func (p planner) undoing(pod *corev1.Pod) (since time.Time, reason string) {
	switch failed := p.FailedSurges[p.workloadOf(pod).Owner().UID]; {
	case !failed.GaveUp.IsZero():
		return failed.GaveUp, "no replacement became available within --surge-timeout" +
			cmp.Or(failed.Cause, ": see why its new pod is not Ready") + "; or pass --evict-after-timeout"
	case p.triesLeft(pod) <= 0:
		return p.CalledOff, unmovableReason
	case p.calledOff():
		return p.CalledOff, "the drain was called off"
	case p.OnlyHeld && IsReleased(pod):
		return time.Time{}, p.whyHoldIsUndone(pod)
	}
	return time.Time{}, ""
}
