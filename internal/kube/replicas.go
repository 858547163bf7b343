package kube

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

var scalable = map[string]schema.GroupVersionResource{
	"Deployment":          appsv1.SchemeGroupVersion.WithResource("deployments"),
	"ReplicaSet":          appsv1.SchemeGroupVersion.WithResource("replicasets"),
	"StatefulSet":         appsv1.SchemeGroupVersion.WithResource("statefulsets"),
	plan.RolloutKind.Kind: rollouts,
}

// HasReplicas is whether Replicas can read a workload of that kind.
func HasReplicas(kind string) bool { return !scalable[kind].Empty() }

// Replicas is how many pods a workload wants: none if it is gone, or being deleted.
func (c *Client) Replicas(ctx context.Context, kind, namespace, name string) (int, error) {
	list, err := c.Dynamic.Resource(scalable[kind]).Namespace(namespace).List(ctx, Named(name))
	if err != nil || len(list.Items) == 0 || list.Items[0].GetDeletionTimestamp() != nil {
		return 0, err
	}
	replicas, isSet, err := unstructured.NestedInt64(list.Items[0].Object, "spec", "replicas")
	if !isSet {
		replicas = 1
	}
	return int(replicas), err
}
