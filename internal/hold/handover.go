package hold

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// handOverTimeout is the least time for queuing a node, which must follow its label even if the review is late.
const handOverTimeout = 500 * time.Millisecond

// handOver has the node followed. Of many evictions at once, only the one that has set the label does that.
func (v *review) handOver(ctx context.Context) {
	hasLabelled, err := v.label(ctx)
	if err == nil && hasLabelled {
		ends, _ := ctx.Deadline()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(handOverTimeout, time.Until(ends)))
		defer cancel()
		err = v.Follow(ctx, v.newJob(ctx))
	}
	if err != nil {
		v.log().Warn("could not have the node followed, so that comes late", "error", err)
		v.Count(topology.WebhookErrors)
	}
}

// newJob knows the pods whose evictions have just been let through, which may be gone by the time that it runs.
func (v *review) newJob(ctx context.Context) job.Job {
	ends, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(ctx, ends.Add(-handOverTimeout))
	defer cancel()
	j := job.NewHeld("", v.node.Name, time.Now())
	pods, err := v.client.PodsOn(ctx, v.node.Name)
	snapshot.Meet(&j.Ledger, pods, j.Began.Add(-2*topology.WebhookTimeout), j.Began)
	j.SawStart = err == nil
	return j
}

func (v *review) label(ctx context.Context) (hasLabelled bool, _ error) {
	if mark.IsHolding(v.node) || mark.IsMarkedByFunctions(v.node) {
		return false, nil
	}
	// Another review has often been first by now, and a read costs far less than a patch that conflicts.
	node, err := v.client.Node(ctx, v.node.Name)
	if err != nil {
		return false, err
	}
	v.node, err = v.client.Mark(ctx, node, func(node *corev1.Node) {
		had := mark.IsHolding(node)
		mark.Hold(time.Now())(node)
		hasLabelled = !had && mark.IsHolding(node)
	})
	return hasLabelled, err
}
