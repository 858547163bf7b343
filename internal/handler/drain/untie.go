package drain

import (
	"context"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// untie takes the node out of load balancers once none of its pods is needed to serve.
// It reports whether the machine should stay for them, or for its volumes.
func (d *drain) untie(ctx context.Context, client *kube.Client, seen sighting) (tied bool) {
	if d.job.Excluded.IsZero() && !slices.ContainsFunc(seen.pods, evacuate.Status.Serves) && !d.staysForNow(seen) {
		if _, err := evacuate.Apply(ctx, client, d.node, evacuate.ExcludeFromBalancers); err != nil {
			d.log.Warn("could not take the node out of load balancers", "node", d.job.Node, "error", err)
		} else {
			d.job.Excluded = time.Now()
		}
	}
	switch {
	case !seen.isEmpty():
		d.job.Emptied = time.Time{}
		return false
	case d.job.Emptied.IsZero():
		d.job.Emptied = seen.at
	}
	// Nothing can hold a spot machine that has no hook, so only its DaemonSets wait. A dead one neither serves nor unmounts.
	if d.job.Hook == nil && !d.job.Planned && !seen.hasDaemonToStop() || d.order().Dead {
		return false
	}
	return d.awaitsBalancers(ctx, d.evacuator(client)) || d.awaitsVolumes(ctx, d.evacuator(client))
}

func (d *drain) awaitsBalancers(ctx context.Context, evacuator *evacuate.Evacuator) bool {
	// If the label cannot be set, it is tried for as long.
	since := d.job.Excluded
	if since.IsZero() {
		since = d.job.Emptied
	}
	if time.Since(since) >= d.Config.DeregistrationDelay {
		return false
	}
	return d.job.Balanced || d.unlessRuledOut(evacuator.HasBalancers(ctx))
}

func (d *drain) awaitsVolumes(ctx context.Context, evacuator *evacuate.Evacuator) bool {
	return time.Since(d.job.Emptied) < d.Config.VolumeDetachTimeout && d.unlessRuledOut(evacuator.HasVolumes(ctx, d.job.Node))
}

// unlessRuledOut never takes an error for a no. Both waits are bounded.
func (d *drain) unlessRuledOut(found bool, err error) bool {
	if err != nil {
		d.log.Warn("could not tell what the node is tied to", "node", d.job.Node, "error", err)
	}
	return found || err != nil
}
