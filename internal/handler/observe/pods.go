package observe

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// plan logs each pod's decision, as `lifeboat drain --dry-run` prints it.
func (h *Handler) plan(ctx context.Context, name string, leaving departures) error {
	instances := slices.Sorted(maps.Keys(leaving))
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	client, err := h.Clusters.Get(ctx, name)
	if err != nil {
		return err
	}
	nodes, err := client.NodesOf(ctx, instances, kube.AllNodes)
	if err != nil {
		return err
	}
	log, instanceOf := h.Log.With("cluster", name), map[string]string{}
	var orders []evacuate.Order
	for _, id := range instances {
		if nodes[id] == nil {
			log.Info("would wait for a node", "instance", id, "reason", "the instance has none")
		} else {
			order := leaving[id]
			// Whether the kubelet returns cannot be foreseen.
			order.Node, order.Unreachable = nodes[id].Name, !evacuate.UnreachableSince(nodes[id], time.Time{}, time.Now()).IsZero()
			instanceOf[order.Node], orders = id, append(orders, order)
			log.Info("would cordon", "instance", id, "node", nodes[id].Name)
		}
	}
	plan, err := evacuate.New(client).Plan(ctx, orders)
	for _, pod := range plan.Pods {
		verb := string(pod.Action)
		if pod.Action == evacuate.Blocked {
			verb = "be blocked"
		}
		log.Info("would "+verb, "instance", instanceOf[pod.Node], "node", pod.Node, "pod", pod.Pod.String(), "reason", pod.Reason)
	}
	for _, dip := range plan.Dips {
		log.Warn("would dip", "workload", dip.Kind+" "+dip.Namespace+"/"+dip.Name, "ready", dip.Ready, "evicted", dip.Evicted, "atOnce", dip.AtOnce)
	}
	return err
}
