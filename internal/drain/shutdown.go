package drain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// daemonWait bounds the time that DaemonSets' pods get to stop, whatever their grace periods.
const daemonWait = time.Minute

// Shutdown bounds the waits of an empty node whose machine is about to go.
type Shutdown struct {
	// DeregistrationDelay is nil until it is known. The caller finds it out once a pass AwaitsDeregistration.
	DeregistrationDelay *time.Duration
	VolumeDetachTimeout time.Duration
	// ReadyTimeout is how long the workloads of a planned replacement get to come back.
	ReadyTimeout time.Duration
}

func (d *Drain) awaitLoadBalancers(ctx context.Context, pass *Pass) bool {
	// If the label cannot be set, it is tried for as long.
	waited, delay := d.now().Sub(cmp.Or(d.Job.Excluded, d.Job.Emptied)), d.Shutdown.DeregistrationDelay
	pass.AwaitsDeregistration = (delay == nil || waited < *delay) && !d.cannotWait(*pass) &&
		(d.Job.Balanced || !d.isRuledOut(d.cache.HasLoadBalancers(ctx)))
	return !pass.AwaitsDeregistration
}

func (d *Drain) awaitVolumes(ctx context.Context, pass *Pass) bool {
	waited := d.now().Sub(d.Job.Emptied) >= d.Shutdown.VolumeDetachTimeout
	return waited || d.cannotWait(*pass) || d.isRuledOut(d.cache.HasVolumes(ctx, d.Node))
}

// cannotWait is true of a dead machine, which neither serves nor unmounts. Nothing can
// hold a spot machine that has no hook, so there only the DaemonSets' pods wait.
func (d *Drain) cannotWait(pass Pass) bool {
	t := d.Terms()
	return pass.isOverdue(t) || d.IsDead() || t.IsReclaimed() && !t.Entries.Has(terms.Terminate) && !pass.hasDaemonToStop()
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
	if t := d.Terms(); !pass.hasDaemonToStop() || d.IsDead() || pass.isOverdue(t) && !pass.Began.Before(cutoff(t)) {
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
