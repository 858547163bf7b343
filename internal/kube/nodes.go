package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

// AllNodes is the selector that leaves none out.
const AllNodes = ""

// NodeMetadata reads nodes without their bulk.
func (c *Client) NodeMetadata() metadata.ResourceInterface {
	return c.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
}

// InstanceOf reads aws:///ZONE/ID, aws:////ID and a bare ID alike.
func InstanceOf(node *corev1.Node) string {
	return node.Spec.ProviderID[strings.LastIndex(node.Spec.ProviderID, "/")+1:]
}

// IsReady is what the node's kubelet last reported.
func IsReady(node *corev1.Node) bool { return readiness(node).Status == corev1.ConditionTrue }

// ReadySince is zero for a node that is not Ready.
func ReadySince(node *corev1.Node) time.Time {
	if !IsReady(node) {
		return time.Time{}
	}
	return readiness(node).LastTransitionTime.Time
}

// AbsentNode stands for an instance's Node that has been deleted, and that volumes and pods may still name.
func AbsentNode(hostname, instance string) *corev1.Node {
	name := cmp.Or(hostname, instance)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Spec:       corev1.NodeSpec{ProviderID: instance},
	}
}

// IsUnreachable is whether the node's kubelet has stopped reporting.
// https://kubernetes.io/docs/reference/node/node-status/#condition
func IsUnreachable(node *corev1.Node) bool { return readiness(node).Status == corev1.ConditionUnknown }

func readiness(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// EachNode pages through the nodes that a label selector picks, so that no caller holds a large cluster in memory.
func (c *Client) EachNode(ctx context.Context, selector string, visit func(*corev1.Node)) error {
	if err := each(ctx, c.Core.Nodes().List, metav1.ListOptions{LabelSelector: selector}, visit); err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	return nil
}

// NodesOf finds the Nodes of those instances that have one. The API cannot select by provider ID, so it
// looks through all that the selector picks. Of two Nodes of one instance, the newer is the live one.
func (c *Client) NodesOf(ctx context.Context, instances []string, selector string) (map[string]*corev1.Node, error) {
	found := map[string]*corev1.Node{}
	err := c.EachNode(ctx, selector, func(node *corev1.Node) {
		id := InstanceOf(node)
		if slices.Contains(instances, id) &&
			(found[id] == nil || found[id].CreationTimestamp.Before(&node.CreationTimestamp)) {
			found[id] = node
		}
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// NodesOfHosts is NodesOf for instances and their host names. EKS names a Node after its host, and kops after its
// instance, which spares listing them all. With an error it returns those that it has found.
func (c *Client) NodesOfHosts(ctx context.Context, hostnames map[string]string) (map[string]*corev1.Node, error) {
	instances := slices.Collect(maps.Keys(hostnames))
	named, _ := parallel.Map(instances, parallel.Unlimited, func(id string) (*corev1.Node, error) {
		for _, name := range []string{hostnames[id], id} {
			// One that is not Ready may have a successor under another name.
			if node, _ := c.NodeNamed(ctx, name, id); node != nil && IsReady(node) {
				return node, nil
			}
		}
		return nil, nil
	})
	found := map[string]*corev1.Node{}
	for i, node := range named {
		if node != nil {
			found[instances[i]] = node
		}
	}
	if len(found) == len(instances) {
		return found, nil
	}
	listed, err := c.NodesOf(ctx, instances, AllNodes)
	maps.Copy(found, listed)
	return found, err
}

// Node reads one by its name.
func (c *Client) Node(ctx context.Context, name string) (*corev1.Node, error) {
	return c.Core.Nodes().Get(ctx, name, metav1.GetOptions{})
}

// NodeNamed returns nil unless that Node is the instance's. A name alone is not trusted:
// it comes from an IP address, which the next instance may get.
func (c *Client) NodeNamed(ctx context.Context, name, instance string) (*corev1.Node, error) {
	if name == "" {
		return nil, nil
	}
	node, err := c.Node(ctx, name)
	switch {
	case apierrors.IsNotFound(err), err == nil && InstanceOf(node) != instance:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading node %s: %w", name, err)
	}
	return node, nil
}

// IsOpen is whether the node is Ready and takes pods.
func IsOpen(node *corev1.Node) bool {
	// The first lingers after the node turns Ready, and the second until the cloud controller knows the node.
	starting := []string{corev1.TaintNodeNotReady, "node.cloudprovider.kubernetes.io/uninitialized"}
	return IsReady(node) && !node.Spec.Unschedulable &&
		!slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(starting, taint.Key) })
}

// IsControlPlane goes by the labels that kubeadm and kops set.
func IsControlPlane(node *corev1.Node) bool {
	return metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/control-plane") ||
		metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/master")
}
