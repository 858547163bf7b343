package drain

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// burstPerNode is about how long a busy API server takes over the evictions of one node.
const burstPerNode = 100 * time.Millisecond

// awaitBurst lets the webhook finish with the evictions that came together, before surges add to the API server's
// load. A surge can wait, but an eviction that gets no answer in time goes ahead.
func (d *Drain) awaitBurst(ctx context.Context, pass *Pass) bool {
	for {
		leaving, err := d.cache.Leaving(ctx)
		if pass.Err = err; err != nil {
			return false
		}
		length := min(topology.WebhookTimeout, burstPerNode*time.Duration(leaving.Holding))
		if d.now().Sub(d.Job.Began).Abs() >= length {
			return true
		}
		if !Sleep(ctx, d.batch.clock, burstPerNode) {
			return false
		}
	}
}

// followNode reads another drainer's node whenever it has changed, since that drainer may reopen it.
func (d *Drain) followNode(ctx context.Context, pass *Pass) bool {
	ctx, cancel := d.reaching(ctx)
	defer cancel()
	leaving, err := d.cache.Leaving(ctx)
	if pass.Err = err; err == nil && (d.Node == nil || !leaving.Shows(d.Node)) {
		node, err := d.Client().Node(ctx, d.Job.Node)
		if apierrors.IsNotFound(err) {
			pass.NoNode = true
		} else if pass.Err = err; err == nil {
			d.Node = node
		}
	}
	switch {
	case pass.Err != nil || pass.NoNode:
		return false
	case !mark.IsFree(d.Node):
		pass.Outcome = TakenOver
		return false
	case !mark.IsHolding(d.Node):
		pass.Err = d.keepHolding(ctx)
	}
	return pass.Err == nil
}

// keepHolding puts back the label that a drain took off, just as a new hold began.
func (d *Drain) keepHolding(ctx context.Context) error {
	pods, err := d.Client().PodsOn(ctx, d.Job.Node)
	if err != nil || !slices.ContainsFunc(pods, d.order().Moves) {
		return err
	}
	return d.mark(ctx, mark.Hold(d.now()))
}

// endHolding takes the label off a node that has no held pod left, and is done if that still holds afterwards.
func (d *Drain) endHolding(ctx context.Context, pass *Pass) bool {
	mayHoldAgain := slices.ContainsFunc(pass.Pods, func(s Status) bool { return plan.WhyNeverHeld(s.Pod) == "" })
	if pass.Err = d.mark(ctx, mark.EndHolding(mayHoldAgain)); pass.Err == nil {
		pass.Err = d.keepHolding(ctx)
	}
	return pass.Err == nil && !mark.IsHolding(d.Node)
}

// EndOfHolds is for the record of another drainer's node, whose last pass this is.
func (p Pass) EndOfHolds() (_ history.Outcome, reason string) {
	if p.Outcome == TakenOver {
		return history.Interrupted, string(p.Outcome)
	}
	return history.Drained, "no held pod is left"
}
