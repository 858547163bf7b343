package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// InstanceOf reads aws:///ZONE/ID, aws:////ID and a bare ID alike.
func InstanceOf(node *corev1.Node) string {
	return node.Spec.ProviderID[strings.LastIndex(node.Spec.ProviderID, "/")+1:]
}

// NodesOf finds the Nodes of those instances that have one. The API cannot select by
// provider ID, so it pages through them all. Of two Nodes of one instance, the newer is the live one.
func (c *Client) NodesOf(ctx context.Context, instances []string) (map[string]*corev1.Node, error) {
	found := map[string]*corev1.Node{}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Core.Nodes().List(ctx, options)
	})
	pages.PageBufferSize = 1
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		node, ok := item.(*corev1.Node)
		if !ok {
			return fmt.Errorf("got a %T", item)
		}
		id := InstanceOf(node)
		if slices.Contains(instances, id) && (found[id] == nil || found[id].CreationTimestamp.Before(&node.CreationTimestamp)) {
			found[id] = node
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	return found, nil
}
