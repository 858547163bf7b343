package drain

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

const (
	// headStart is the longest that a node's ordinary pods wait, after its cordon, for the critical pods of other batches.
	headStart = 5 * time.Second
	// podsAtWork keeps the controllers busy. More would only have each node take longer, and be read more often.
	podsAtWork = 600
	// perPod is how often the controller manager starts a replacement, by default. The line moves at least as fast,
	// so that pods that are slow or stuck do not hold it up.
	perPod = 50 * time.Millisecond
	// lookInterval is a fifth of the time that podsAtWork take, so the controllers do not run out between two looks.
	lookInterval = podsAtWork * perPod / 5
)

// hasTime is whether the drain may let others go first. Only a hook that is not urgent does.
func (d *Drain) hasTime() bool {
	return d.Job.Hook != nil && !d.Job.Entries.HasPlan() && !d.Job.IsUrgent(d.now())
}

// awaitPlaceInLine keeps a node from beginning while so many others are at work.
// Until then it watches nothing, and looks at the line the less often the longer that is.
func (d *Drain) awaitPlaceInLine(ctx context.Context, pass *Pass) bool {
	if d.hasLeftLine || !d.hasTime() || !d.Job.DrainBegan.IsZero() {
		return true
	}
	if d.Job.Cordoned.IsZero() && !d.awaitCordon(ctx, pass) {
		return false
	}
	if !d.now().Before(d.nextLookAtLine) {
		wait := d.waitInLine(ctx)
		d.hasLeftLine, d.nextLookAtLine = wait <= 0, d.now().Add(max(wait/3, lookInterval)).Truncate(lookInterval)
	}
	pass.InLine = !d.hasLeftLine
	return d.hasLeftLine
}

// waitInLine is the most that the node has yet to wait. A failure is left for the next phases to meet, and report.
func (d *Drain) waitInLine(ctx context.Context) time.Duration {
	ctx, cancel := d.reaching(ctx)
	defer cancel()
	j := d.Job
	leaving, err := d.cache.LeavingNow(ctx, d.markedAt)
	ahead, isInLine := leaving.NodesAhead(j.Node)
	if err != nil || !isInLine || ahead == 0 {
		return 0
	}
	if j.Line.Pods == 0 {
		pods, err := d.Client().PodsOn(ctx, j.Node)
		if err != nil || slices.ContainsFunc(pods, goesFirst) {
			return 0
		}
		j.Line.Pods = len(slices.DeleteFunc(pods, d.Policy.Ignores))
	}
	// The nodes ahead are taken to have as many pods as this one.
	j.Line.Until = terms.Earlier(j.Line.Until, d.now().Add(perPod*time.Duration(ahead*j.Line.Pods-podsAtWork)))
	return j.Line.Until.Sub(d.now())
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
	if err := d.mark(ctx, d.enter); err != nil {
		d.log().Warn("could not write the drain's cause on the node", "error", err)
		return
	}
	// Of two nodes that leave the line together, at least one must see that the other has.
	// A watch that shows this node's write shows all earlier ones, and costs less than a list.
	for d.hasTime() && d.showsAsInLine(ctx) && d.now().Sub(d.markedAt) < RetryInterval {
		if !Sleep(ctx, d.batch.clock, d.cache.Tick()) {
			return
		}
	}
	if d.showsAsInLine(ctx) {
		_, _ = d.cache.LeavingSince(ctx, d.markedAt)
	}
}

func (d *Drain) showsAsInLine(ctx context.Context) bool {
	leaving, err := d.cache.Leaving(ctx)
	_, isInLine := leaving.NodesAhead(d.Job.Node)
	return isInLine && err == nil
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
