package drain

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

const (
	// headStart is the longest that a node's ordinary pods wait, after its cordon, for the critical pods of other batches.
	headStart = 5 * time.Second
	// linePace lets one more node begin so often, so that nodes whose pods are stuck hold up no line for good.
	linePace = 2 * time.Second
)

// hasTime is whether the drain may let others go first. Only a hook that is not urgent does.
func (o Order) hasTime(now time.Time) bool {
	return o.Terms != nil && !o.Job.Planned && !o.Job.IsUrgent(now)
}

// standsInLine is whether the node has yet to begin, since so many others are at work. More would only slow the API
// server down, and with it the controllers that start replacements. A batch begins as one, since it shares its reads.
func (d *Drain) standsInLine(ctx context.Context, pods []*corev1.Pod) bool {
	b := d.batch
	if !d.hasTime(d.now()) || mark.HasTerms(d.Node) || b.hasBegun.Load() ||
		slices.ContainsFunc(pods, goesFirst) || !slices.ContainsFunc(pods, d.Policy.Moves) {
		return false
	}
	ahead := d.cache.NodesAhead(ctx, func(node string) bool {
		return node == d.Job.Node || slices.ContainsFunc(b.first, func(s starter) bool { return s.node == node })
	})
	if ahead < snapshot.NodesAtOnce+int(d.now().Sub(d.Job.Cordoned)/linePace) {
		b.hasBegun.Store(true)
	}
	return !b.hasBegun.Load()
}

// goesFirst is whether a pod is released ahead of all others. The controller manager starts replacements in the
// order in which it hears of them, and only some 20 a second.
func goesFirst(pod *corev1.Pod) bool {
	return plan.IsCritical(pod) && plan.IsControlledBy(pod, "ReplicaSet") && (plan.Policy{}).Moves(pod)
}

func (d *Drain) declare(ctx context.Context) {
	if d.Terms == nil || mark.HasTerms(d.Node) {
		return
	}
	wasInLine := d.cache.IsInLine(ctx, d.Job.Node)
	if err := d.mark(ctx, d.Terms); err != nil {
		d.log().Warn("could not write the drain's terms on the node", "error", err)
	} else if wasInLine {
		// Of two nodes that leave the line together, at least one must see that the other has.
		_, _ = d.cache.DrainingSince(ctx, d.markedAt)
	}
}

// awaitOtherBatches waits until the nodes that leave with this one have Terms.
func (d *Drain) awaitOtherBatches(ctx context.Context) {
	cordoned := d.Job.Cordoned
	for d.hasTime(d.now()) && d.now().Sub(cordoned) < headStart && d.cache.AwaitsTerms(ctx, cordoned.Add(-headStart)) {
		if !Pause(ctx, d.batch.clock, d.cache.Tick()) {
			return
		}
	}
}

// IsInLargeCrowd is whether so many nodes are at work that a read which can be left out should be.
func (d *Drain) IsInLargeCrowd() bool { return d.cache.Crowd() >= snapshot.LargeCrowd }
