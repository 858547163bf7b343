package drain

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// exclude takes the node out of load balancers ahead of its pods, if a step calls for that.
func (d *Drain) exclude(ctx context.Context, due []*attempt) {
	if slices.ContainsFunc(due, func(a *attempt) bool { return a.planned.Verb == plan.Exclude }) {
		d.leaveBalancers(ctx)
	}
}

// deregister takes the node out of load balancers, now that none of its pods is needed to serve.
func (d *Drain) deregister(ctx context.Context, _ *Pass) bool {
	if d.Job.Excluded.IsZero() {
		d.leaveBalancers(ctx)
	}
	return true
}

func (d *Drain) leaveBalancers(ctx context.Context) {
	if err := d.mark(ctx, mark.ExcludeFromBalancers(d.now())); err != nil {
		d.log().Warn("could not take the node out of load balancers", "error", err)
	} else {
		d.Job.Excluded = mark.ExcludedAt(d.Node)
	}
}

// readmit ends the exclusion of a node that stays, once the pods that called for it have gone.
func (d *Drain) readmit(ctx context.Context, pods []*corev1.Pod) {
	if d.Shutdown != nil || mark.ExcludedAt(d.Node).IsZero() || mark.IsMarkedByFunctions(d.Node) ||
		slices.ContainsFunc(pods, plan.IsReleased) {
		return
	}
	if err := d.mark(ctx, mark.Readmit); err != nil {
		d.log().Warn("could not let the node back into load balancers", "error", err)
	} else {
		d.Job.Excluded = time.Time{}
	}
}
