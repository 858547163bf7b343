package drain

import (
	"context"
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
)

const markTimeout = 10 * time.Second

// Undo settles the nodes' released pods, and uncordons them. With no names it takes all that a drain has marked.
func (c Command) Undo(ctx context.Context, names []string) (Report, error) {
	c.Policy = evacuate.Settling()
	if err := c.checkRights(ctx); err != nil {
		return Report{}, err
	}
	targets := Targets{Names: names}
	if len(names) == 0 {
		targets.Selector = evacuate.MarkedNodes
		if err := c.markNodesOfReleasedPods(ctx); err != nil {
			return Report{}, err
		}
	}
	tasks, err := c.tasks(ctx, targets, evacuate.New(c.Client))
	if err != nil {
		return Report{}, err
	}
	evacuate.SideBySide(tasks, len(tasks), func(t *task) {
		t.undo(ctx, func(node *corev1.Node) {
			evacuate.Reopen(node)
			node.Spec.Unschedulable = node.Spec.Unschedulable && len(names) == 0
		})
	})
	report := reportOf(tasks)
	if shortfall := report.shortfall(); shortfall != nil {
		return report, errors.Join(context.Cause(ctx), shortfall)
	}
	return report, nil
}

// markNodesOfReleasedPods finds those whose node has lost its marks, which nothing else would.
func (c Command) markNodesOfReleasedPods(ctx context.Context) error {
	names := sets.New[string]()
	err := c.Client.EachUnfinishedPod(ctx, func(pod *corev1.Pod) {
		if evacuate.IsUnsettled(pod) {
			names.Insert(pod.Spec.NodeName)
		}
	})
	for name := range names.Delete("") {
		node, nodeErr := c.Client.Core.Nodes().Get(ctx, name, metav1.GetOptions{})
		if nodeErr == nil {
			_, nodeErr = evacuate.Apply(ctx, c.Client, node, evacuate.KeepFindable(func(*corev1.Node) {}, time.Now()))
		}
		if !apierrors.IsNotFound(nodeErr) {
			err = errors.Join(err, nodeErr)
		}
	}
	return err
}

func (t *task) undo(ctx context.Context, reopen evacuate.Mark) {
	t.settle(ctx)
	switch {
	case !t.end(ctx, reopen):
		t.show(Incomplete)
		return
	case t.node.Spec.Unschedulable:
		t.show(StillCordoned)
	default:
		t.show(Reopened)
	}
	t.evacuator.Announce(ctx, t.order, t.node, evacuate.DrainUndone, "lifeboat undo has settled its pods, and taken its marks off the node")
}

// settle gives each released pod back, or finishes its move, whichever causes no dip.
func (t *task) settle(ctx context.Context) {
	t.order.CalledOff = time.Now()
	ctx, cancel := context.WithTimeout(ctx, evacuate.SettleAtMost)
	defer cancel()
	defer t.ledger.keepReasons(maps.Clone(t.ledger))
	settled := t.repeat(ctx, Settling, func(began time.Time, pods []evacuate.Status) bool {
		return evacuate.IsSettled(began.Sub(t.order.CalledOff), pods)
	})
	if !settled && t.err == nil && t.report().Count(Has(Released)) == 0 {
		t.err = errors.New("its pods could not all be looked at, so some may still be released")
	}
}

// end makes the last mark, and reports whether nothing is left to undo.
func (t *task) end(ctx context.Context, mark evacuate.Mark) (clean bool) {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	if clean = t.err == nil && t.report().Count(Has(Released)) == 0; !clean {
		mark = evacuate.KeepFindable(mark, time.Now())
	}
	// The copy at hand can be old, and a mark that seems needless on it would not be written.
	_ = t.readAgain(ctx)
	node, err := t.evacuator.EndDrain(ctx, t.node, mark)
	if err != nil {
		t.err = err
		return false
	}
	t.node = node
	t.evacuator.NoteMark(node)
	return clean
}
