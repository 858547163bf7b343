package sweep

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// taintTerminated sets the out-of-service taint on the nodes of terminated instances, so that their volumes move at
// once. It asks EC2 first, since nodes cannot be selected by their condition.
func (r *round) taintTerminated(ctx context.Context) error {
	instances, err := r.terminated()
	if err != nil {
		return err
	}
	terminated := sets.New[string]()
	for _, instance := range r.ours(instances) {
		terminated.Insert(instance.ID)
	}
	stored, _ := r.outOfService.Load(r.cluster.Name)
	tainted, _ := stored.(sets.Set[string])
	if fresh := terminated.Difference(tainted); fresh.Len() > 0 {
		if err := r.taint(ctx, sets.List(fresh)); err != nil {
			return err
		}
	}
	r.outOfService.Store(r.cluster.Name, terminated)
	return nil
}

func (r *round) taint(ctx context.Context, instances []string) error {
	var hosts []topology.Host
	for _, id := range instances {
		// Its address may be another's by now.
		hosts = append(hosts, topology.Host{ID: id})
	}
	client, err := r.connect(ctx)
	if err != nil {
		return err
	}
	nodes, err := client.NodesOf(ctx, hosts, kube.AllNodes)
	if err != nil {
		return err
	}
	return each(slices.Collect(maps.Keys(nodes)), func(id string) error {
		node, err := client.Mark(ctx, nodes[id], mark.OutOfService)
		if node.ResourceVersion != nodes[id].ResourceVersion && err == nil {
			r.log.Info("out of service", "instance", id, "node", node.Name, "reason", "EC2 says that its instance is terminated")
		}
		return err
	})
}
