package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// TargetGroupBindings are those of the AWS Load Balancer Controller, and those of EKS Auto Mode.
var TargetGroupBindings = []schema.GroupVersionResource{
	{Group: "elbv2.k8s.aws", Version: "v1beta1", Resource: "targetgroupbindings"},
	{Group: "eks.amazonaws.com", Version: "v1", Resource: "targetgroupbindings"},
}

// Bindings lists one of those kinds.
func (c *Client) Bindings(
	ctx context.Context, kind schema.GroupVersionResource, namespace string,
) ([]plan.TargetGroupBinding, error) {
	var parsed struct {
		Items []plan.TargetGroupBinding `json:"items"`
	}
	listed, err := c.Dynamic.Resource(kind).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(listed.UnstructuredContent(), &parsed)
	}
	return parsed.Items, err
}
