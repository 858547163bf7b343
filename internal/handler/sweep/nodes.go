package sweep

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// A machine is a node of one of lifeboat's instances.
type machine struct {
	fleet.Instance
	node *corev1.Node
}

// machines lists the nodes that the selector and keep pick, and then asks EC2 which of them are lifeboat's.
func (r *round) machines(
	ctx context.Context, selector string, keep func(*corev1.Node) bool,
) (*kube.Client, []machine, error) {
	client, err := r.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	var nodes []*corev1.Node
	var ids []string
	err = client.EachNode(ctx, selector, func(node *corev1.Node) {
		if id := kube.InstanceOf(node); notice.IsInstanceID(id) && keep(node) {
			nodes, ids = append(nodes, node), append(ids, id)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	instances, err := r.Fleet.Instances(ctx, ids)
	var found []machine
	for i, node := range nodes {
		if instance := instances[ids[i]]; r.owns(instance) {
			found = append(found, machine{instance, node})
		}
	}
	return client, found, err
}
