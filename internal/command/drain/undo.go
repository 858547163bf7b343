package drain

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// Undo settles the nodes' released pods, and uncordons them. With no names it takes all that a drain has marked.
func (c Command) Undo(ctx context.Context, names []string) (Report, error) {
	if err := c.checkRights(ctx); err != nil {
		return Report{}, err
	}
	targets := Targets{Names: names}
	if len(names) == 0 {
		targets.Selector = mark.Leaving
		if err := errors.Join(c.markNodesOfReleasedPods(ctx), c.clearDue(ctx)); err != nil {
			return Report{}, err
		}
	}
	batch := c.newBatch(ctx)
	defer batch.Close()
	tasks, err := c.tasks(ctx, targets, batch)
	if err != nil {
		return Report{}, err
	}
	parallel.Each(tasks, parallel.Unlimited, func(t *task) {
		t.reopen(ctx, func(node *corev1.Node) {
			mark.Reopen(node)
			mark.ClearDue(node)
			node.Spec.Unschedulable = node.Spec.Unschedulable && len(names) == 0
		})
	})
	return conclude(tasks, context.Cause(ctx))
}

// clearDue is for when the functions have been removed. While they run, sweep taints a node again if it is still due.
func (c Command) clearDue(ctx context.Context) error {
	var problems []error
	err := c.Client.EachNode(ctx, mark.Due, func(node *corev1.Node) {
		_, err := c.Client.Mark(ctx, node, mark.ClearDue)
		problems = append(problems, err)
	})
	return errors.Join(append(problems, err)...)
}

// markNodesOfReleasedPods finds those whose node has lost its marks, which nothing else would.
func (c Command) markNodesOfReleasedPods(ctx context.Context) error {
	names := sets.New[string]()
	err := c.Client.EachUnfinishedPod(ctx, func(pod *corev1.Pod) {
		if plan.IsSurging(pod) {
			names.Insert(pod.Spec.NodeName)
		}
	})
	for name := range names.Delete("") {
		node, nodeErr := c.Client.Node(ctx, name)
		if nodeErr == nil {
			_, nodeErr = c.Client.Mark(ctx, node, func(node *corev1.Node) { mark.KeepFindable(node, time.Now()) })
		}
		if !apierrors.IsNotFound(nodeErr) {
			err = errors.Join(err, nodeErr)
		}
	}
	return err
}

func (t *task) reopen(ctx context.Context, change mark.Mark) {
	t.undo(ctx)
	switch {
	case !t.end(ctx, change):
		t.show(Incomplete)
		return
	case t.Node.Spec.Unschedulable:
		t.show(StillCordoned)
	default:
		t.show(Reopened)
	}
	t.Record(ctx, kube.DrainUndone, "lifeboat undo has settled its pods, and taken its marks off the node")
}

// undo leaves it to the ledger to name a pod that is still released.
func (t *task) undo(ctx context.Context) {
	defer t.ledger.keepReasons(maps.Clone(t.ledger))
	t.show(Settling)
	err := drain.ErrLingering
	for errors.Is(err, drain.ErrLingering) && ctx.Err() == nil {
		var passes []drain.Pass
		passes, err = t.Undo(ctx)
		for _, pass := range passes {
			t.note(ctx, pass)
		}
	}
	if t.err == nil && t.report().Count(Has(Released)) == 0 {
		t.err = err
	}
}

// end makes the last mark, and reports whether nothing is left to undo.
func (t *task) end(ctx context.Context, change mark.Mark) (clean bool) {
	clean = t.err == nil && t.report().Count(Has(Released)) == 0
	err := t.End(ctx, func(node *corev1.Node) {
		change(node)
		if !clean {
			mark.KeepFindable(node, time.Now())
		}
	})
	t.err = cmp.Or(err, t.err)
	return clean && err == nil
}
