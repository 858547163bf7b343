package kube

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

var rollouts = plan.RolloutKind.GroupVersion().WithResource("rollouts")

// Rollouts are Argo's, in one namespace.
func (c *Client) Rollouts(namespace string) dynamic.ResourceInterface {
	return c.Dynamic.Resource(rollouts).Namespace(namespace)
}

// ParseRollouts leaves out any that Argo could not read either, which must not hold up the rest.
func ParseRollouts(items []*unstructured.Unstructured) (parsed []*plan.Rollout) {
	for _, item := range items {
		if rollout := new(plan.Rollout); runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, rollout) == nil {
			parsed = append(parsed, rollout)
		}
	}
	return parsed
}

// HasRollouts is whether the cluster knows the kind, which takes no right to ask. Argo CD has the same API group.
func (c *Client) HasRollouts(ctx context.Context) (bool, error) {
	var served metav1.APIResourceList
	err := c.Core.RESTClient().Get().AbsPath("apis", rollouts.Group, rollouts.Version).Do(ctx).Into(&served)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	isRollouts := func(resource metav1.APIResource) bool { return resource.Name == rollouts.Resource }
	return slices.ContainsFunc(served.APIResources, isRollouts), err
}
