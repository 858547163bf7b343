package snapshot

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const leavingKey = "leaving nodes"

const (
	// LargeCrowd is how many nodes are at work before their drains leave out the reads that they can do without.
	LargeCrowd = 100
	// NodesAtOnce is how many may be draining before those that have yet to begin form a line.
	NodesAtOnce = 150
)

// leavingNodes is what the metadata of the marked nodes says.
type leavingNodes struct {
	all      []*metav1.PartialObjectMetadata
	draining map[string]mark.Drain
	versions map[string]string
	// line has the draining nodes whose jobs have yet to take them up, oldest first, and atWork counts
	// the others that still have a pod to move.
	line   []string
	atWork int
	// holding counts the nodes on which the webhook has held an eviction.
	holding int
	// heldWithoutTerms is the latest hold on any node whose job has yet to take it up.
	heldWithoutTerms time.Time
}

func (c *Cache) leaving(ctx context.Context) (leavingNodes, error) {
	return share(ctx, c, leavingKey, c.tickBegan(), func() (leavingNodes, error) {
		return c.listLeaving(c.ctx, time.Time{})
	})
}

func (c *Cache) listLeaving(ctx context.Context, since time.Time) (leavingNodes, error) {
	nodes, err := list(ctx, c, c.Client.NodeMetadata(), query[*metav1.PartialObjectMetadata]{
		key: leavingKey, options: metav1.ListOptions{LabelSelector: mark.Leaving}, listedSince: since,
	})
	if err != nil {
		return leavingNodes{}, fmt.Errorf("listing nodes: %w", err)
	}
	l := newLeavingNodes(nodes)
	c.atWork.Store(int64(l.atWork))
	return l, nil
}

func newLeavingNodes(nodes []*metav1.PartialObjectMetadata) leavingNodes {
	l := leavingNodes{all: nodes, draining: map[string]mark.Drain{}, versions: map[string]string{}}
	holds := map[string]time.Time{}
	for _, node := range nodes {
		l.versions[node.Name] = node.ResourceVersion
		held := mark.HeldUntil(node)
		awaitsTerms := !held.IsZero() && !mark.HasTerms(node)
		if awaitsTerms && held.After(l.heldWithoutTerms) {
			l.heldWithoutTerms = held
		}
		if mark.IsHolding(node) {
			l.holding++
		}
		if mark.StageOf(node) != mark.Draining {
			continue
		}
		if l.draining[node.Name] = mark.DrainOf(node); awaitsTerms {
			l.line, holds[node.Name] = append(l.line, node.Name), held
		} else if !mark.IsExcluded(node) {
			l.atWork++
		}
	}
	if l.atWork+len(l.line) <= NodesAtOnce {
		l.line = nil
	}
	slices.SortStableFunc(l.line, func(a, b string) int { return holds[a].Compare(holds[b]) })
	// Were their pods to have a claim on maxSurge, the nodes at work could not finish.
	for _, name := range l.line {
		l.draining[name] = mark.Drain{Moves: labels.Nothing()}
	}
	return l
}

// NodesAhead counts the nodes that are at work, or in line before all of the given ones.
// It is zero unless one of those is in line.
func (c *Cache) NodesAhead(ctx context.Context, isGiven func(node string) bool) int {
	l, _ := c.leaving(ctx)
	if place := slices.IndexFunc(l.line, isGiven); place >= 0 {
		return l.atWork + place
	}
	return 0
}

// IsInLine is whether the snapshots of other drains may take the node's pods for ones that nobody moves.
func (c *Cache) IsInLine(ctx context.Context, node string) bool {
	l, _ := c.leaving(ctx)
	return slices.Contains(l.line, node)
}

// HasLostMarks is whether a node that the caller marked as draining at that time no longer shows as that.
// Once it has been asked, every snapshot shows those marks, and all that other drains wrote on their nodes before.
// So of two drains that each write and then read, at least one sees what the other wrote.
func (c *Cache) HasLostMarks(ctx context.Context, node *corev1.Node, marked time.Time) bool {
	differs := func(draining map[string]mark.Drain, err error) bool {
		shown, found := draining[node.Name]
		return err == nil && (!found || !slices.Equal(shown.KeepsReady, mark.DrainOf(node).KeepsReady))
	}
	l, err := c.leaving(ctx)
	return differs(l.draining, err) && differs(c.DrainingSince(ctx, marked))
}

// DrainingSince lists the draining nodes again, unless that was done after the given time. Later snapshots show them.
func (c *Cache) DrainingSince(ctx context.Context, since time.Time) (map[string]mark.Drain, error) {
	defer c.reads.Delete(leavingKey)
	l, err := c.listLeaving(ctx, since)
	return l.draining, err
}

// HasNewer is whether a marked node is known to have changed since the caller read it.
func (c *Cache) HasNewer(ctx context.Context, node *corev1.Node) bool {
	l, _ := c.leaving(ctx)
	order, err := resourceversion.CompareResourceVersion(l.versions[node.Name], node.ResourceVersion)
	return err == nil && order > 0
}

// Shows is whether a node that the caller has read still has lifeboat's label, and is not known to have changed.
func (c *Cache) Shows(ctx context.Context, node *corev1.Node) bool {
	l, _ := c.leaving(ctx)
	return l.versions[node.Name] != "" && !c.HasNewer(ctx, node)
}

// MovedByAnyDrain lists the workloads that the planned drains under way have noted.
func (c *Cache) MovedByAnyDrain(ctx context.Context) (moved []mark.Moved) {
	l, _ := c.leaving(ctx)
	for _, node := range l.all {
		moved = append(moved, mark.MovedFrom(node)...)
	}
	return moved
}

// HoldingNodes counts those that have a held eviction.
func (c *Cache) HoldingNodes(ctx context.Context) int {
	l, _ := c.leaving(ctx)
	return l.holding
}

// AwaitsTerms is whether a node that dispatch has closed since the given time has yet to be taken up by its job.
func (c *Cache) AwaitsTerms(ctx context.Context, since time.Time) bool {
	l, _ := c.leaving(ctx)
	return l.heldWithoutTerms.After(since.Add(topology.NoticeHold))
}
