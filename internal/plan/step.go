package plan

import (
	"iter"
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
	Exclude   Verb = "exclude"   // take its node out of load balancers
	Release   Verb = "release"   // take it from its ReplicaSet, which starts a replacement
	Restore   Verb = "restore"   // give it back
	FallBack  Verb = "fall back" // give it back, to be evicted
	Tidy      Verb = "tidy"      // remove what is left of a release or a hold, now that its ReplicaSet has it
	Withdraw  Verb = "withdraw"  // take it out of its Services, while it keeps running
	Reinstate Verb = "reinstate" // let it back in
	Disown    Verb = "disown"    // take it from its Rollout's control, so that its budget lets it go
	EndHold   Verb = "end hold"  // let the drainer that asked for its eviction have it
	Retime    Verb = "retime"    // move the end of its hold
	Evict     Verb = "evict"
	Delete    Verb = "delete"
)

// A Step is the one thing to do about a pod right now.
type Step struct {
	Pod    *corev1.Pod
	Verb   Verb
	Reason string

	// Patches are the states that the pod may be patched to, best first. Admission control may refuse any of them.
	Patches iter.Seq[*corev1.Pod]
	// Withdrawal is for Withdraw.
	Withdrawal *Withdrawal
	// Stop is how to stop the pod, for Evict and Delete.
	Stop *Stop
	// StopsBy is the end of the pod's grace period, if it is stopping or once Stop has worked.
	StopsBy time.Time
	// Replaced is whether the pod has a Ready replacement, and Forced whether its time is up.
	Replaced, Forced bool
	// Expendable is whether the machine may go although the pod is Unmovable.
	Expendable bool
	// Risk is why requests may fail although the pod is Replaced.
	Risk string
	// Caveat names a PodDisruptionBudget that is likely to refuse an eviction.
	Caveat string
	// KeepsReady is whether the pod is kept as the last Ready one of its workload. Other nodes' drains wait to hear that.
	KeepsReady bool
	// Stuck is whether its replacement cannot start until someone acts.
	Stuck bool
	// StopsWithMachine is whether the pod is left until the DaemonSets' phase, and is stopped then.
	StopsWithMachine bool
	// Seals is whether the node's taint has to keep pods off before the step is taken, or this one would come back.
	Seals bool

	// These come back in later orders.
	Workload   types.UID
	Controller string
	// Returned is whether the step sends away a pod that came to the node after its cordon.
	Returned bool
	// Obstructed is since when the pod's replacement has had an obstacle, and Delay what kept it until a GiveUp.
	Obstructed time.Time
	Delay      string
	// Unrouted is since when no EndpointSlice has had the pod, which is withdrawn.
	Unrouted time.Time

	// last puts the step off until the node's pods of a lower tier have stopped.
	last       bool
	tier       tier
	awaitsTurn bool
	// by has planned the step.
	by *planner
}

// KeepsNodeBusy is whether the drain has to go on for this pod.
func (s Step) KeepsNodeBusy() bool { return s.Verb != Ignore && s.Verb != Unmovable }

// Writes is whether taking the step changes the pod.
func (s Step) Writes() bool { return s.Patches != nil || s.Withdrawal != nil || s.Stop != nil }

// Lingers is whether the pod is replaced, and waits only until its requests go elsewhere.
func (s Step) Lingers() bool { return s.Replaced && s.Verb == Wait }

func do(verb Verb, reason string) Step { return Step{Verb: verb, Reason: reason} }

// Decision is what the pod's kind and annotations call for.
func (s Step) Decision() Decision {
	decision := s.by.decide(s.Pod)
	return Decision{decision.Action, printable.Text(decision.Reason)}
}

// Pending is the step while its write has yet to show, or after it has found the pod changed.
func (s Step) Pending(reason string) Step {
	return Step{
		Pod: s.Pod, Verb: Wait, Reason: reason, Replaced: s.Replaced, StopsWithMachine: s.StopsWithMachine, by: s.by,
	}
}

// NeedsRoom is whether the drain makes a controller start the pod again elsewhere.
func (s Step) NeedsRoom() bool { return s.by.NeedsRoom(s.Pod) }

// EvictsInDoubt is whether the pod is evicted at the surge timeout if it may be in its replacement's way, or else kept.
func (s Step) EvictsInDoubt() bool { return s.by.evictsInDoubt() }

// Surges is whether the pod's replacement is asked for before the pod is stopped.
func (s Step) Surges() bool { return IsReleased(s.Pod) || s.by.canSurge(s.Pod) }

// Next has a step for each of the snapshot's pods, in their order. The steps may be taken all at once: each was
// worked out from all the pods of its workload, as were those of the drains on other nodes.
func Next(s Snapshot, order Order, now time.Time) []Step {
	steps := make([]Step, len(s.Pods))
	for i, listed := range s.Pods {
		p, pod := s.plannerFor(listed, &order, now)
		steps[i] = p.next(pod)
		steps[i].Pod, steps[i].by, steps[i].tier = pod, &p, max(steps[i].tier, p.tierOf(pod))
	}
	s.excludeTogether(steps)
	steps = inOrderOfTier(steps)
	for i := range steps {
		steps[i].complete()
	}
	return steps
}

// complete adds what a drain needs in order to take the step, and to remember it.
func (s *Step) complete() {
	p, pod := s.by, s.Pod
	s.Reason, s.Workload, s.Controller = printable.Text(s.Reason), p.workloadOf(pod).Owner().UID, p.controllerOf(pod)
	if s.Risk = printable.Text(s.Risk); s.stops() {
		s.Stop = p.howToStop(*s)
	}
	if s.Verb == Evict {
		s.Caveat = p.caveat(pod)
	}
	if s.stops() || isTerminating(pod) {
		s.StopsBy = p.stopsBy(pod)
	}
	s.Returned = (s.stops() || s.Verb == Release) && !IsReleased(pod) && !s.StopsWithMachine && p.cameBack(pod)
	s.Seals = s.stops() && s.StopsWithMachine || s.Returned && toleratesCordon(pod) && !toleratesSeal(pod)
}

func (s Step) stops() bool { return s.Verb == Evict || s.Verb == Delete }

// disrupts is whether the step stops the pod, or takes its requests away in order to.
func (s Step) disrupts() bool { return s.stops() || s.Verb == Withdraw || s.Verb == Exclude }
