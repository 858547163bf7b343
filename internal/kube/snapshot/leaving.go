package snapshot

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const leavingKey = "leaving nodes"

// Leaving is what the metadata of the marked nodes says.
type Leaving struct {
	// Holding counts the nodes on which the webhook has held an eviction.
	Holding int

	all      []*metav1.PartialObjectMetadata
	draining map[string]mark.Drain
	versions map[string]string
	// line has the ClosedUntil of each draining node whose job has yet to take it up. Those that dispatch has closed
	// together have the same, and so share their reads. atWork counts the others that still have a pod to move.
	line   map[string]time.Time
	atWork int
	// closedWithoutEntries is the latest ClosedUntil of any node whose job has yet to take it up.
	closedWithoutEntries time.Time
}

// Leaving is shared by the passes of one tick.
func (c *Cache) Leaving(ctx context.Context) (Leaving, error) {
	return share(ctx, c, leavingKey, c.tickBegan(), func() (Leaving, error) { return c.listLeaving(c.ctx, time.Time{}) })
}

// LeavingNow starts no watch, which in a large scale-in would bring thousands of changes.
func (c *Cache) LeavingNow(ctx context.Context, marked time.Time) (Leaving, error) {
	return share(ctx, c, "the line", terms.Later(c.ago(time.Second), marked), func() (Leaving, error) {
		listed, err := c.Client.NodeMetadata().List(c.ctx, metav1.ListOptions{LabelSelector: mark.Leaving})
		if err != nil {
			return Leaving{}, listing("nodes", err)
		}
		nodes := make([]*metav1.PartialObjectMetadata, len(listed.Items))
		for i := range nodes {
			nodes[i] = &listed.Items[i]
		}
		return newLeaving(nodes), nil
	})
}

// LeavingSince lists the nodes again, unless that was done after the given time. Later snapshots show them.
func (c *Cache) LeavingSince(ctx context.Context, since time.Time) (Leaving, error) {
	defer c.reads.Delete(leavingKey)
	return c.listLeaving(ctx, since)
}

// LeavingWith lists them again if they lack the marks that the caller made at that time. From then on every snapshot
// shows those marks, and all that other drains wrote on their nodes before.
// So of two drains that each write and then read, at least one sees what the other wrote.
func (c *Cache) LeavingWith(ctx context.Context, node *corev1.Node, marked time.Time) (Leaving, error) {
	if l, err := c.Leaving(ctx); err != nil || l.HasMarksOf(node) {
		return l, err
	}
	return c.LeavingSince(ctx, marked)
}

func (c *Cache) listLeaving(ctx context.Context, since time.Time) (Leaving, error) {
	nodes, err := list(ctx, c, c.Client.NodeMetadata(), query[*metav1.PartialObjectMetadata]{
		key: leavingKey, options: metav1.ListOptions{LabelSelector: mark.Leaving}, listedSince: since,
	})
	if err != nil {
		return Leaving{}, listing("nodes", err)
	}
	l := newLeaving(nodes)
	c.crowd.Store(int64(min(l.atWork+len(l.line), max(l.atWork, NodesAtOnce))))
	return l, nil
}

func newLeaving(nodes []*metav1.PartialObjectMetadata) Leaving {
	l := Leaving{all: nodes, draining: map[string]mark.Drain{}, versions: map[string]string{}}
	l.line = map[string]time.Time{}
	for _, node := range nodes {
		l.versions[node.Name] = node.ResourceVersion
		until := mark.ClosedUntil(node)
		awaitsEntries := !until.IsZero() && !mark.HasEntries(node)
		if awaitsEntries {
			l.closedWithoutEntries = terms.Later(l.closedWithoutEntries, until)
		}
		if mark.IsHolding(node) {
			l.Holding++
		}
		if mark.StageOf(node) != mark.Draining {
			continue
		}
		if l.draining[node.Name] = mark.DrainOf(node); awaitsEntries {
			l.line[node.Name] = until
		} else if !mark.IsExcluded(node) {
			l.atWork++
		}
	}
	if l.atWork+len(l.line) <= NodesAtOnce {
		l.line = nil
	}
	// Were their pods to have a claim on maxSurge, the nodes at work could not finish.
	for name := range l.line {
		l.draining[name] = mark.Drain{Moves: labels.Nothing()}
	}
	return l
}

// NodesAhead counts those that are at work, or in line before the node.
// The snapshots of other drains take the pods of a node that is in line for ones that nobody moves.
func (l Leaving) NodesAhead(node string) (ahead int, isInLine bool) {
	own, isInLine := l.line[node]
	for _, other := range l.line {
		if other.Before(own) {
			ahead++
		}
	}
	return l.atWork + ahead, isInLine
}

// HasMarksOf is whether the node shows as draining, and as keeping the pods that the caller's copy says.
func (l Leaving) HasMarksOf(node *corev1.Node) bool {
	shown, found := l.draining[node.Name]
	return found && slices.Equal(shown.KeepsReady, mark.DrainOf(node).KeepsReady)
}

// Shows is whether a node that the caller has read still has lifeboat's label, and is not known to have changed.
func (l Leaving) Shows(node *corev1.Node) bool {
	order, err := resourceversion.CompareResourceVersion(l.versions[node.Name], node.ResourceVersion)
	return err == nil && order <= 0
}

// Moved lists the workloads that the planned drains under way have noted.
func (l Leaving) Moved() (moved []mark.Moved) {
	for _, node := range l.all {
		moved = append(moved, mark.MovedFrom(node)...)
	}
	return moved
}

// AwaitsEntries is whether a node that dispatch has closed since the given time has yet to be taken up by its job.
func (l Leaving) AwaitsEntries(since time.Time) bool {
	return l.closedWithoutEntries.After(since.Add(topology.NoticeLifetime))
}
