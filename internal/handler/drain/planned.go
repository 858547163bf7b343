package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/deadline"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/gate"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

var errNotWanted = errors.New("the instance's tags no longer ask for this drain")

// readTerms goes by the instance's tags, so that a cancellation takes effect within a review, and a stale job
// does nothing. If a drain ends in that way, sweep gives the pods back and reopens the node.
func (t *task) readTerms(ctx context.Context) (fleet.Instance, error) {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	j := t.Job
	instances, err := t.Fleet.Instances(ctx, []string{j.Instance})
	instance := instances[j.Instance]
	switch cluster, unmanaged := instance.Cluster(t.Config); {
	case err != nil:
		return instance, err
	case instance.Ended:
		t.interrupt("its instance has been terminated")
		return instance, drain.ErrOver
	case unmanaged != nil, cluster != j.Cluster, !instance.Record.IsDraining():
		return instance, errNotWanted
	}
	due := instance.Record.Due
	timeout := t.Config.DrainTimeoutOf(j.Cluster, j.GroupName())
	t.due, t.plannedCause, t.Gates = &due, due.Cause, gate.TermsOf(instance.Record)
	j.Stopped, j.Address = instance.Stopped, instance.Address
	if due.GoesRegardless(timeout, time.Now()) {
		// Maintenance is announced weeks ahead, so its notice counts from the start of the drain.
		j.Deadline = due.By
		t.Notices = deadline.Notices{{At: j.Began, Deadline: due.By}}
		t.Policy = plan.Regardless(t.Config.SurgeTimeout)
	} else {
		j.Deadline, t.Notices = instance.Record.Progress.Since.Add(timeout), nil
		t.Policy = plan.Replacing(t.Config.SurgeTimeout, due.Force, due.EvictAfterTimeout)
	}
	t.Policy.IgnoreWaits = due.IgnoreWaits
	return instance, nil
}

// explain logs why a replacement cannot go on, and turns an error that ends it into drain.ErrOver.
func (t *task) explain(err error) error {
	switch {
	case errors.Is(err, errNotWanted):
		t.log.Info("called off", "node", t.Job.Node, "reason", err.Error())
		t.interrupt("it was called off")
		return drain.ErrOver
	case err != nil && !errors.Is(err, drain.ErrOver):
		t.log.Warn("could not go on with the replacement", "node", t.Job.Node, "error", err)
	}
	return err
}

// conclude terminates the instance, or records why it stays. It reads the tags again first.
func (t *task) conclude(ctx context.Context, pass drain.Pass) (finished bool) {
	// The calls share what a hook's completion would have had.
	calling, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	instance, err := t.readTerms(calling)
	switch {
	case err != nil:
	case pass.Outcome == drain.Stalled:
		err = t.recordStall(calling, instance, pass.Stall)
	case pass.Outcome == drain.OutOfTime || t.Job.Missed:
		err = t.recordStall(calling, instance, whyForced(t.Job.Ledger))
	default:
		if err = t.Fleet.Terminate(calling, instance); err == nil {
			t.report(ctx, pass)
		} else if refusal := fleet.Refusal(err); refusal != "" {
			err = t.recordRefusal(calling, instance, fleet.Unterminated+refusal)
		}
	}
	return err == nil || errors.Is(t.explain(err), drain.ErrOver)
}

// recordRefusal ends the job. Each sweep queues another, which tries again, but tells of the refusal no second time.
func (t *task) recordRefusal(ctx context.Context, instance fleet.Instance, reason string) error {
	err := t.Fleet.Record(ctx, []fleet.Instance{instance}, func(r roll.Record) roll.Record {
		r.HeldUp, r.WaitingFor = reason, ""
		return r
	})
	if err == nil && instance.Record.HeldUp == "" {
		t.ending = ending{history.HeldUp, reason}
	}
	return err
}

// whyForced is for a machine whose pods had no time to move as their owners ask.
func whyForced(ledger history.Ledger) string {
	i := slices.IndexFunc(ledger, func(e history.Entry) bool { return e.Deleted+e.Left > 0 })
	if i < 0 {
		// Another job has stopped it.
		i = slices.IndexFunc(ledger, func(e history.Entry) bool { return e.Surged+e.Evicted == 0 })
	}
	if i < 0 {
		return "its pods could not all be moved in time"
	}
	return ledger[i].Title() + " could not be moved in time: " + cmp.Or(ledger[i].Waiting, ledger[i].Reason)
}

// recordStall retains a machine whose date leaves no time for another try.
func (t *task) recordStall(ctx context.Context, instance fleet.Instance, stall string) error {
	err := t.Fleet.Record(ctx, []fleet.Instance{instance}, func(r roll.Record) roll.Record {
		if !t.MayStay() {
			r = r.At(roll.Retained, time.Now())
			stall = r.Due.Keeping(stall)
			r.HeldUp = stall
			return r
		}
		r = r.At(roll.Stalled, time.Now())
		r.HeldUp = "its drain was given up, and will be tried again: " + stall
		return r
	})
	if err == nil {
		t.log.Warn("stalled", "node", t.Job.Node, "reason", stall)
		t.ending = ending{history.HeldUp, stall}
		t.RecordOnce(ctx, kube.DrainIncomplete, fmt.Sprintf("Instance %s stays for now: %s", t.Job.Instance, stall))
	}
	return err
}
