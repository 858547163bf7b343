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
func (d *Drain) hasTime() bool {
	return d.Job.Hook != nil && !d.Job.Entries.HasPlan() && !d.Job.IsUrgent(d.now())
}

// awaitPlaceInLine keeps a node from beginning while so many others are at work. More would only slow the API server
// down, and with it the controllers that start replacements. A batch begins as one, since it shares its reads.
// After one look at its pods, a node that waits costs no request of its own.
func (d *Drain) awaitPlaceInLine(ctx context.Context, pass *Pass) bool {
	j, b := d.Job, d.batch
	if !d.hasTime() || b.hasBegun.Load() || d.Node != nil {
		j.InLine = false
		return true
	}
	ctx, cancel := d.reaching(ctx)
	defer cancel()
	// A failure is left for the next phases to meet, and report.
	leaving, err := d.cache.Leaving(ctx)
	ahead := leaving.NodesAhead(func(node string) bool {
		return slices.ContainsFunc(b.first, func(s starter) bool { return s.node == node })
	})
	switch {
	case err != nil, !leaving.IsInLine(j.Node):
		j.InLine = false
	case ahead < snapshot.NodesAtOnce+int(d.now().Sub(j.Cordoned)/linePace):
		j.InLine = false
		b.hasBegun.Store(true)
	case !j.InLine:
		pods, err := d.Client().PodsOn(ctx, j.Node)
		j.InLine = err == nil && !slices.ContainsFunc(pods, goesFirst) && slices.ContainsFunc(pods, d.Policy.Moves)
	}
	pass.InLine = j.InLine
	return !pass.InLine
}

// goesFirst is whether a pod is released ahead of all others. The controller manager starts replacements in the
// order in which it hears of them, and only some 20 a second.
func goesFirst(pod *corev1.Pod) bool {
	return plan.IsCritical(pod) && plan.IsControlledBy(pod, "ReplicaSet") && (plan.Policy{}).Moves(pod)
}

// declare writes the first entries on the node.
func (d *Drain) declare(ctx context.Context) {
	if d.Shutdown == nil || mark.HasEntries(d.Node) {
		return
	}
	leaving, listErr := d.cache.Leaving(ctx)
	if err := d.mark(ctx, d.enter); err != nil {
		d.log().Warn("could not write the drain's cause on the node", "error", err)
	} else if listErr != nil || leaving.IsInLine(d.Job.Node) {
		// Of two nodes that leave the line together, at least one must see that the other has.
		_, _ = d.cache.LeavingSince(ctx, d.markedAt)
	}
}

// awaitOtherBatches waits until the nodes that leave with this one have entries.
// If they cannot be listed, no pod's namespace is read either.
func (d *Drain) awaitOtherBatches(ctx context.Context) {
	for cordoned := d.Job.Cordoned; d.hasTime() && d.now().Sub(cordoned) < headStart; {
		leaving, err := d.cache.Leaving(ctx)
		if err != nil || !leaving.AwaitsEntries(cordoned.Add(-headStart)) || !Sleep(ctx, d.batch.clock, d.cache.Tick()) {
			return
		}
	}
}

// IsInCrowd is whether so many nodes are at work that a read which can be left out should be.
func (d *Drain) IsInCrowd() bool { return d.cache.Pace().IsCrowded() }
