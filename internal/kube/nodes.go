package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
)

// AllNodes is the selector that leaves none out.
const AllNodes = ""

// NodeMetadata reads nodes without their bulk.
func (c *Client) NodeMetadata() metadata.ResourceInterface {
	return c.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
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

// Node reads one by its name.
func (c *Client) Node(ctx context.Context, name string) (*corev1.Node, error) {
	return c.Core.Nodes().Get(ctx, name, metav1.GetOptions{})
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
