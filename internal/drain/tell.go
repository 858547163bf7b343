package drain

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// podEvents has the Event for each step that gets one, and the start of its message.
var podEvents = map[plan.Verb]struct{ kind, reason, did string }{
	plan.Release:   {corev1.EventTypeNormal, "Surging", "Starting a replacement before it is evicted"},
	plan.Restore:   {corev1.EventTypeNormal, "SurgeUndone", "Given back to its ReplicaSet"},
	plan.FallBack:  {corev1.EventTypeWarning, "SurgeFailed", "Given back to its ReplicaSet, to be evicted"},
	plan.Reinstate: {corev1.EventTypeWarning, "Reinstated", "Let back into its Services"},
	plan.EndHold:   {corev1.EventTypeWarning, "HoldEnded", "Left to the drainer that asked to evict it"},
	plan.Evict:     {corev1.EventTypeNormal, "DrainEvicted", "Evicted"},
	plan.Delete:    {corev1.EventTypeWarning, "DrainDeleted", "Deleted"},
	plan.Blocked:   {corev1.EventTypeNormal, "DrainWaiting", "Kept running for now"},
	plan.Unmovable: {corev1.EventTypeWarning, "NotMoved", "Not moved"},
}

// tell puts a step into the log, and on the pod.
func (d *Drain) tell(ctx context.Context, s Status) {
	log := d.log().With("pod", plan.Name(s.Pod), "workload", plan.WorkloadName(s.Pod), "reason", s.Reason)
	record := func(kind, reason, did, why string) {
		message := fmt.Sprintf("Node %s is being drained. %s: %s", d.Job.Node, did, why)
		d.recorder().Record(ctx, s.Pod, kube.Event{Type: kind, Reason: reason}, message)
	}
	switch event, hasEvent := podEvents[s.Verb]; {
	case s.Verb == plan.Ignore:
	case s.Failure != "":
		log.Warn("could not "+string(s.Verb), "error", s.Failure)
		record(corev1.EventTypeWarning, "DrainBlocked", "Could not "+string(s.Verb)+" the pod", s.Failure)
	case s.Stuck:
		log.Warn("its replacement cannot start")
		record(corev1.EventTypeWarning, "SurgeStuck", "Kept running until its time is up", s.Reason)
	// The Event of a release has announced the eviction, and each write costs the API server.
	// A drain that is called off has not failed the pods that it never got to.
	case !hasEvent, s.Verb == plan.Evict && s.Replaced, s.Verb == plan.Unmovable && !d.calledOff.IsZero():
		log.Info(string(s.Verb))
	default:
		log.Info(string(s.Verb))
		record(event.kind, event.reason, event.did, s.Reason)
	}
}

// remember keeps what later plans depend on. A pass counts one return for each controller.
func (d *Drain) remember(attempts []*attempt) {
	j, returned := d.Job, map[string]int{}
	clear(d.memory.Obstructed)
	clear(d.memory.Unrouted)
	clear(d.memory.Refused)
	for _, a := range attempts {
		step, key := a.status, a.planned.Controller
		if !a.planned.Obstructed.IsZero() {
			d.memory.Obstructed[step.Pod.UID] = a.planned.Obstructed
		}
		if !a.planned.Unrouted.IsZero() {
			d.memory.Unrouted[step.Pod.UID] = a.planned.Unrouted
		}
		if (step.Stop != nil || step.Withdrawal != nil) && step.Failure != "" {
			d.memory.Refused.Insert(step.Pod.UID)
		}
		if step.Returned && step.Failure == "" && key != "" {
			returned[key] = j.Returns[key] + 1
		}
		switch {
		case a.patchErr != nil && step.Verb == plan.Withdraw:
			if isRefusal(a.patchErr) || j.FailPatch(key, d.now()) >= d.Policy.SurgeTimeout {
				d.batch.noteFailedSurge(j, step.Workload, func(f *plan.FailedSurge) { f.NoWithdrawal = step.Failure })
			}
		case isRefusal(a.patchErr):
			d.noteFailure(step, "was refused", false)
		case a.patchErr != nil:
			if j.FailPatch(key, d.now()) >= d.Policy.SurgeTimeout {
				d.noteFailure(step, "keeps failing", !step.EvictsInDoubt())
			}
		case step.Writes() && step.Stop == nil && step.Failure == "":
			delete(j.FailingSince, key)
		case step.Verb == plan.GiveUp:
			d.batch.noteFailedSurge(j, step.Workload, func(f *plan.FailedSurge) { f.GaveUp, f.Delay = d.now(), step.Delay })
		}
	}
	j.CountReturns(returned)
}

// noteFailure has the workload's pods evicted as ones that cannot be surged, or else kept.
func (d *Drain) noteFailure(step Status, how string, keeps bool) {
	d.batch.noteFailedSurge(d.Job, step.Workload, func(f *plan.FailedSurge) {
		if f.Refusal, f.RefusedAt = "a patch that its surge needs "+how+": "+step.Failure, d.now(); keeps {
			f.GaveUp, f.Delay = f.RefusedAt, ": "+f.Refusal
		}
	})
}
