package snapshot

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const leavingKey = "leaving nodes"

// leavingNodes is what the metadata of the marked nodes says.
type leavingNodes struct {
	draining map[string]mark.Drain
	versions map[string]string
	// heldWithoutTerms is the latest hold on a node whose job has yet to take it up.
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
	l := leavingNodes{draining: map[string]mark.Drain{}, versions: map[string]string{}}
	for _, node := range nodes {
		if l.versions[node.Name] = node.ResourceVersion; mark.StageOf(node) == mark.Draining {
			l.draining[node.Name] = mark.DrainOf(node)
		}
		if held := mark.HeldUntil(node); !mark.HasTerms(node) && held.After(l.heldWithoutTerms) {
			l.heldWithoutTerms = held
		}
	}
	return l, nil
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

// AwaitsTerms is whether a node that dispatch has closed since the given time has yet to be taken up by its job.
func (c *Cache) AwaitsTerms(ctx context.Context, since time.Time) bool {
	l, _ := c.leaving(ctx)
	return l.heldWithoutTerms.After(since.Add(topology.NoticeHold))
}

// Nodes keeps only what placement depends on, from a list that began no earlier than since.
func (c *Cache) Nodes(ctx context.Context, since time.Time) (map[string]*corev1.Node, error) {
	return share(ctx, c, "all nodes", since, func() (map[string]*corev1.Node, error) {
		nodes := map[string]*corev1.Node{}
		err := c.Client.EachNode(c.ctx, kube.AllNodes, func(n *corev1.Node) {
			nodes[n.Name] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}, Spec: n.Spec}
		})
		return nodes, err
	})
}

// HasLoadBalancers is whether the cluster has a Service of that type.
func (c *Cache) HasLoadBalancers(ctx context.Context) (bool, error) {
	return share(ctx, c, "load balancers", c.ago(plan.SelectorsMaxAge), func() (bool, error) {
		balanced := metav1.ListOptions{FieldSelector: "spec.type=" + string(corev1.ServiceTypeLoadBalancer)}
		services, err := c.Client.Core.Services(metav1.NamespaceAll).List(c.ctx, balanced)
		if err != nil {
			return false, fmt.Errorf("looking for LoadBalancer Services: %w", err)
		}
		return len(services.Items) > 0, nil
	})
}

// HasVolumes is whether any is still attached to the node. Its status alone would not do:
// a volume leaves that when the detaching begins, and its VolumeAttachment goes when it has ended.
func (c *Cache) HasVolumes(ctx context.Context, name string) (bool, error) {
	// No volume attaches to an empty node, so a list that is a little old errs only towards waiting.
	recently := c.ago(time.Second)
	node, err := c.Client.Node(ctx, name)
	if err != nil || len(node.Status.VolumesAttached) > 0 {
		return err == nil, err
	}
	attachments, err := share(ctx, c, "volume attachments", recently, func() (*storagev1.VolumeAttachmentList, error) {
		return c.Client.Storage.VolumeAttachments().List(c.ctx, everything)
	})
	if err != nil {
		return false, fmt.Errorf("listing VolumeAttachments: %w", err)
	}
	isHere := func(a storagev1.VolumeAttachment) bool { return a.Spec.NodeName == name }
	return slices.ContainsFunc(attachments.Items, isHere), nil
}
