package snapshot

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// Nodes keeps only what placement depends on, from a list that began no earlier than since.
func (c *Cache) Nodes(ctx context.Context, since time.Time) ([]*corev1.Node, error) {
	return share(ctx, c, "all nodes", since, func() (nodes []*corev1.Node, _ error) {
		err := c.Client.EachNode(c.ctx, kube.AllNodes, func(n *corev1.Node) {
			nodes = append(nodes, &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels, CreationTimestamp: n.CreationTimestamp},
				Spec:       n.Spec, Status: corev1.NodeStatus{Allocatable: n.Status.Allocatable},
			})
		})
		return nodes, err
	})
}

// HasLoadBalancers is whether any Service opens a port on the nodes. An ALB that was made from an Ingress or a
// Gateway reaches them through one of type NodePort.
func (c *Cache) HasLoadBalancers(ctx context.Context) (bool, error) {
	return share(ctx, c, "load balancers", c.ago(plan.SelectorsMaxAge), func() (bool, error) {
		all := c.Client.Core.Services(metav1.NamespaceAll)
		services, err := all.List(c.ctx, metav1.ListOptions{FieldSelector: "spec.type!=ClusterIP"})
		// Kubernetes 1.30 cannot select by type.
		if apierrors.IsBadRequest(err) {
			services, err = all.List(c.ctx, everything)
		}
		if err != nil {
			return false, fmt.Errorf("looking for LoadBalancer and NodePort Services: %w", err)
		}
		return slices.ContainsFunc(services.Items, func(s corev1.Service) bool {
			return s.Spec.Type == corev1.ServiceTypeLoadBalancer || s.Spec.Type == corev1.ServiceTypeNodePort
		}), nil
	})
}

// HasVolumes is whether any is still attached to the node. Its status alone would not do:
// a volume leaves that when the detaching begins, and its VolumeAttachment goes when it has ended.
func (c *Cache) HasVolumes(ctx context.Context, node *corev1.Node) (bool, error) {
	// No volume attaches to an empty node, so a list that is a little old errs only towards waiting.
	recently := c.ago(time.Second)
	if len(node.Status.VolumesAttached) > 0 {
		return true, nil
	}
	attachments, err := share(ctx, c, "volume attachments", recently, func() (*storagev1.VolumeAttachmentList, error) {
		return c.Client.Storage.VolumeAttachments().List(c.ctx, everything)
	})
	if err != nil {
		return false, fmt.Errorf("listing VolumeAttachments: %w", err)
	}
	isHere := func(a storagev1.VolumeAttachment) bool { return a.Spec.NodeName == node.Name }
	return slices.ContainsFunc(attachments.Items, isHere), nil
}
