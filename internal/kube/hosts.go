package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// InstanceOf reads aws:///ZONE/ID, aws:////ID and a bare ID alike.
func InstanceOf(node *corev1.Node) string {
	return node.Spec.ProviderID[strings.LastIndex(node.Spec.ProviderID, "/")+1:]
}

// IsAnonymous is whether the node's provider ID is not AWS's, as where no cloud controller runs.
func IsAnonymous(node *corev1.Node) bool {
	return !strings.HasPrefix(node.Spec.ProviderID, "aws:") && !strings.HasPrefix(InstanceOf(node), "i-")
}

// AddressesOf lists the node's private ones.
func AddressesOf(node *corev1.Node) (addresses []string) {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			addresses = append(addresses, address.Address)
		}
	}
	return addresses
}

// IsOn goes by the address only if the node names no instance. It never goes by the name,
// which comes from an address that the next instance may get.
func IsOn(node *corev1.Node, host topology.Host) bool {
	if IsAnonymous(node) {
		return slices.Contains(AddressesOf(node), host.Address)
	}
	return InstanceOf(node) == host.ID
}

// NodesOf finds the Nodes of those instances that have one, by their IDs. The API cannot select by provider ID, so it
// looks through all that the selector picks. Of two Nodes of one instance, the newer is the live one.
func (c *Client) NodesOf(ctx context.Context, hosts []topology.Host, selector string) (map[string]*corev1.Node, error) {
	found := map[string]*corev1.Node{}
	err := c.EachNode(ctx, selector, func(node *corev1.Node) {
		for _, host := range hosts {
			known := found[host.ID]
			if IsOn(node, host) && (known == nil || known.CreationTimestamp.Before(&node.CreationTimestamp)) {
				found[host.ID] = node
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// NodesByName is NodesOf with a first try by name. EKS names a Node after its host, and kops after its
// instance, which spares listing them all. With an error it returns those that it has found.
func (c *Client) NodesByName(ctx context.Context, hosts []topology.Host) (map[string]*corev1.Node, error) {
	named, _ := parallel.Map(hosts, parallel.Unlimited, func(host topology.Host) (*corev1.Node, error) {
		for _, name := range []string{host.Hostname, host.ID} {
			// One that is not Ready may have a successor under another name.
			if node, _ := c.NodeNamed(ctx, name, host); node != nil && IsReady(node) {
				return node, nil
			}
		}
		return nil, nil
	})
	found := map[string]*corev1.Node{}
	for i, node := range named {
		if node != nil {
			found[hosts[i].ID] = node
		}
	}
	if !slices.Contains(named, nil) {
		return found, nil
	}
	listed, err := c.NodesOf(ctx, hosts, AllNodes)
	maps.Copy(found, listed)
	return found, err
}

// NodeNamed returns nil unless that Node is the instance's.
func (c *Client) NodeNamed(ctx context.Context, name string, host topology.Host) (*corev1.Node, error) {
	if name == "" {
		return nil, nil
	}
	node, err := c.Node(ctx, name)
	switch {
	case apierrors.IsNotFound(err), err == nil && !IsOn(node, host):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading node %s: %w", name, err)
	}
	return node, nil
}

// AbsentNode stands for an instance's Node that has been deleted, and that volumes and pods may still name.
func AbsentNode(hostname, instance string) *corev1.Node {
	name := cmp.Or(hostname, instance)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Spec:       corev1.NodeSpec{ProviderID: instance},
	}
}
