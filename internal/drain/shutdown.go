package drain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
)

// daemonWait bounds the time that DaemonSets' pods get to stop, whatever their grace periods.
const daemonWait = time.Minute

// Shutdown bounds the waits of an empty node whose machine is about to go.
type Shutdown struct {
	// DeregistrationDelay is nil to call ReadDelay, once the node is known to be behind a load balancer.
	DeregistrationDelay *time.Duration
	ReadDelay           func(context.Context) time.Duration
	VolumeDetachTimeout time.Duration
	// ReadyTimeout is how long the workloads of a planned replacement get to come back.
	ReadyTimeout time.Duration
}

// MayStay is whether the machine is being replaced, and is kept if its drain cannot finish.
func (o Order) MayStay() bool { return o.Job.Planned && len(o.Notices) == 0 }

// isOverdue is whether the machine goes regardless, and its deadline has passed.
func (o Order) isOverdue(pass Pass) bool {
	return len(o.Notices) > 0 && !pass.Began.Before(o.Job.Deadline)
}

// deregister takes the node out of load balancers, now that none of its pods is needed to serve.
func (d *Drain) deregister(ctx context.Context, _ *Pass) bool {
	if !d.Job.Excluded.IsZero() {
		return true
	}
	if err := d.mark(ctx, mark.ExcludeFromBalancers); err != nil {
		d.log().Warn("could not take the node out of load balancers", "error", err)
	} else {
		d.Job.Excluded = d.now()
	}
	return true
}

func (d *Drain) awaitLoadBalancers(ctx context.Context, pass *Pass) bool {
	// If the label cannot be set, it is tried for as long.
	waited, delay := d.now().Sub(cmp.Or(d.Job.Excluded, d.Job.Emptied)), d.Shutdown.DeregistrationDelay
	return delay != nil && waited >= *delay || d.cannotWait(*pass) ||
		!d.Job.Balanced && d.isRuledOut(d.cache.HasLoadBalancers(ctx)) ||
		delay == nil && waited >= d.Shutdown.ReadDelay(ctx)
}

func (d *Drain) awaitVolumes(ctx context.Context, pass *Pass) bool {
	waited := d.now().Sub(d.Job.Emptied) >= d.Shutdown.VolumeDetachTimeout
	return waited || d.cannotWait(*pass) || d.isRuledOut(d.cache.HasVolumes(ctx, d.Job.Node))
}

// cannotWait is true of a dead machine, which neither serves nor unmounts. Nothing can
// hold a spot machine that has no hook, so there only the DaemonSets' pods wait.
func (d *Drain) cannotWait(pass Pass) bool {
	return d.isOverdue(pass) || d.IsDead() || d.Job.Hook == nil && !d.Job.Planned && !pass.hasDaemonToStop()
}

// isRuledOut never takes an error for a no. Both waits are bounded.
func (d *Drain) isRuledOut(found bool, err error) bool {
	if err != nil {
		d.log().Warn("could not read the node's load balancers and volumes", "error", err)
	}
	return !found && err == nil
}

// awaitDaemonSets has the next pass stop their pods, which no other pod, load balancer or volume needs any more.
func (d *Drain) awaitDaemonSets(_ context.Context, pass *Pass) bool {
	if !pass.hasDaemonToStop() || d.IsDead() || d.isOverdue(*pass) && !pass.Began.Before(d.Job.Cutoff()) {
		return true
	}
	d.Job.DaemonsStopped = cmp.Or(d.Job.DaemonsStopped, d.now())
	return pass.Began.Sub(d.Job.DaemonsStopped) >= daemonWait
}

func (p Pass) hasDaemonToStop() bool {
	return slices.ContainsFunc(p.Daemons, func(s Status) bool {
		return s.StopsWithMachine && (s.StopsBy.IsZero() || p.Began.Before(s.StopsBy))
	})
}
