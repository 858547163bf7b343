package rehearse

import (
	"context"
	"maps"
	"slices"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/cluster"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/evacuate"
)

// plan logs each pod's decision, as `lifeboat drain --dry-run` prints it.
func (h *Handler) plan(ctx context.Context, name string, instances []string) error {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	client, err := h.Clusters.Get(ctx, name)
	if err != nil {
		return err
	}
	nodes, err := client.NodesOf(ctx, instances, cluster.AllNodes)
	if err != nil {
		return err
	}
	log, instanceOf := h.Log.With("cluster", name), map[string]string{}
	for _, id := range instances {
		if nodes[id] == nil {
			log.Info("would wait for a node", "instance", id, "reason", "the instance has none")
		} else {
			instanceOf[nodes[id].Name] = id
			log.Info("would cordon", "instance", id, "node", nodes[id].Name)
		}
	}
	plan, err := evacuate.New(client).Plan(ctx, slices.Sorted(maps.Keys(instanceOf)), evacuate.Regardless(h.Config.SurgeTimeout))
	for _, pod := range plan.Pods {
		log.Info("would "+string(pod.Action), "instance", instanceOf[pod.Node], "node", pod.Node, "pod", pod.Pod.String(), "reason", pod.Reason)
	}
	for _, dip := range plan.Dips {
		log.Warn("would dip", "workload", dip.Kind+" "+dip.Namespace+"/"+dip.Name, "ready", dip.Ready, "evicted", dip.Evicted)
	}
	return err
}
