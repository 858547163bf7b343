package kube

import (
	"context"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ResourceClaims lists those of a namespace. Kubernetes 1.32 and 1.33 have only a beta, with the same status.
func (c *Client) ResourceClaims(ctx context.Context, namespace string) ([]resourcev1.ResourceClaim, error) {
	kind := schema.GroupVersionResource{Group: resourcev1.GroupName, Version: "v1", Resource: "resourceclaims"}
	listed, err := c.Dynamic.Resource(kind).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		kind.Version = "v1beta1"
		listed, err = c.Dynamic.Resource(kind).Namespace(namespace).List(ctx, metav1.ListOptions{})
	}
	if err != nil {
		return nil, err
	}
	var claims resourcev1.ResourceClaimList
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(listed.UnstructuredContent(), &claims)
	return claims.Items, err
}
