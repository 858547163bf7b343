package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// Unfinished is a field selector for the pods that take up room.
const Unfinished = "status.phase!=Succeeded,status.phase!=Failed"

// OnNode selects a node's pods. That is cheap in any cluster, since pods are indexed by node.
func OnNode(node string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()}
}

// Named selects one object, of a kind that lifeboat's role may list but not get.
func Named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
}

// PodsOn lists a node's pods.
func (c *Client) PodsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	list, err := c.Core.Pods(metav1.NamespaceAll).List(ctx, OnNode(node))
	if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", node, err)
	}
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	return pods, nil
}

// Pod is nil if there is none of that name. It is listed, since lifeboat's role has no right to get pods.
func (c *Client) Pod(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	list, err := c.Core.Pods(namespace).List(ctx, Named(name))
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

// EachUnfinishedPod pages through those of the whole cluster.
func (c *Client) EachUnfinishedPod(ctx context.Context, visit func(*corev1.Pod)) error {
	unfinished := metav1.ListOptions{FieldSelector: Unfinished}
	if err := each(ctx, c.Core.Pods(metav1.NamespaceAll).List, unfinished, visit); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	return nil
}

// HasAtMostPods reads one pod, with which the API server says how many remain. It is false if that is unknown.
func (c *Client) HasAtMostPods(ctx context.Context, most int) bool {
	list, err := c.Core.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{Limit: 1})
	return err == nil && list.RemainingItemCount != nil && *list.RemainingItemCount < int64(most)
}
