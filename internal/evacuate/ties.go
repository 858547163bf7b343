package evacuate

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
)

// excludedByLifeboat tells our label from one that the node always had. Load balancers ignore the value.
const excludedByLifeboat = "lifeboat"

// ExcludeFromBalancers has the cluster's load balancers let go of a node. Under
// externalTrafficPolicy: Local that cuts off its pods, so it must come after the surge.
func ExcludeFromBalancers(node *corev1.Node) {
	if !metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, excludedByLifeboat)
	}
}

// OutOfService lets Kubernetes move a node's volumes at once. It corrupts data unless the machine is surely off.
func OutOfService(node *corev1.Node) {
	addTaint(node, corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute})
}

// HasBalancers is whether the cluster has a LoadBalancer Service.
func (e *Evacuator) HasBalancers(ctx context.Context) (bool, error) {
	return e.balancers.since(time.Now().Add(-selectorsMaxAge), "", func() (bool, error) {
		services, err := e.client.Core.Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
			FieldSelector: fields.OneTermEqualSelector("spec.type", string(corev1.ServiceTypeLoadBalancer)).String(),
		})
		if err != nil {
			return false, fmt.Errorf("looking for LoadBalancer Services: %w", err)
		}
		return len(services.Items) > 0, nil
	})
}

// HasVolumes is whether any is still attached to the node. Its status alone would not do:
// a volume leaves that when the detaching begins, and its VolumeAttachment goes when it has ended.
func (e *Evacuator) HasVolumes(ctx context.Context, name string) (bool, error) {
	// No volume attaches to an empty node, so a list that is a little old errs only towards waiting.
	recently := time.Now().Add(-2 * PassInterval)
	node, err := e.client.Core.Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil || len(node.Status.VolumesAttached) > 0 {
		return err == nil, err
	}
	attached, err := e.attachments.since(recently, "", func() (sets.Set[string], error) {
		attachments, err := e.client.Storage.VolumeAttachments().List(ctx, everything)
		if err != nil {
			return nil, fmt.Errorf("listing VolumeAttachments: %w", err)
		}
		nodes := sets.New[string]()
		for _, attachment := range attachments.Items {
			nodes.Insert(attachment.Spec.NodeName)
		}
		return nodes, nil
	})
	return attached.Has(name), err
}
