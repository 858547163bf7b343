package drain

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// headStart is the longest that a node's ordinary pods wait, after its cordon, for the critical pods of other batches.
const headStart = 5 * time.Second

// goesFirst is whether a pod is released ahead of all others. The controller manager starts replacements in the
// order in which it hears of them, and only some 20 a second.
func goesFirst(pod *corev1.Pod) bool {
	return plan.IsCritical(pod) && plan.IsControlledBy(pod, "ReplicaSet") && (plan.Policy{}).Moves(pod)
}

func (d *Drain) declare(ctx context.Context) {
	if d.Terms == nil || mark.HasTerms(d.Node) {
		return
	}
	if err := d.mark(ctx, d.Terms); err != nil {
		d.log().Warn("could not write the drain's terms on the node", "error", err)
	}
}

// awaitOtherBatches waits until the nodes that leave with this one have Terms. Only a hook with time to spare does so.
func (d *Drain) awaitOtherBatches(ctx context.Context) {
	if d.Terms == nil || d.Job.Planned || d.Job.IsUrgent(d.now()) {
		return
	}
	cordoned := d.Job.Cordoned
	for d.now().Sub(cordoned) < headStart && d.cache.AwaitsTerms(ctx, cordoned.Add(-headStart)) {
		if !Pause(ctx, d.batch.clock, d.cache.Tick()) {
			return
		}
	}
}
