package kube

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

var rollouts = plan.RolloutKind.GroupVersion().WithResource("rollouts")

// Rollouts are Argo's, in one namespace.
func (c *Client) Rollouts(namespace string) dynamic.ResourceInterface {
	return c.Dynamic.Resource(rollouts).Namespace(namespace)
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
