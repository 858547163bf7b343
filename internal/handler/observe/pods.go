package observe

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// logPlan logs each pod's decision, as `lifeboat drain --dry-run` prints it.
func (h *Handler) logPlan(ctx context.Context, name string, leaving departures) error {
	instances := slices.Sorted(maps.Keys(leaving))
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	client, err := h.Clusters.Get(ctx, name)
	if err != nil {
		return err
	}
	var hosts []topology.Host
	for _, d := range leaving {
		hosts = append(hosts, d.host)
	}
	nodes, err := client.NodesOf(ctx, hosts, kube.AllNodes)
	if err != nil {
		return err
	}
	log, instanceOf := h.Log.With("cluster", name), map[string]string{}
	var orders []plan.Order
	for _, id := range instances {
		if nodes[id] == nil {
			log.Info("would wait for a node", "instance", id, "reason", "the instance has none")
		} else {
			order := leaving[id].Order
			if order.Node = nodes[id].Name; kube.IsUnreachable(nodes[id]) {
				// The forecast takes it that the kubelet does not return.
				order.Silence = time.Second
			}
			instanceOf[order.Node], orders = id, append(orders, order)
			log.Info("would cordon", "instance", id, "node", nodes[id].Name)
		}
	}
	forecast, err := drain.Forecast(ctx, snapshot.Once(ctx, client), orders, time.Now())
	for _, planned := range forecast.Pods {
		verb, node := string(planned.Decision.Action), planned.Pod.Spec.NodeName
		if planned.Decision.Action == plan.ToBlock {
			verb = "be blocked"
		}
		log.Info("would "+verb, "instance", instanceOf[node], "node", node,
			"pod", plan.Name(planned.Pod), "workload", plan.WorkloadName(planned.Pod), "reason", planned.Decision.Reason)
	}
	for _, dip := range forecast.Dips {
		log.Warn("would dip", "workload", dip.Kind+" "+dip.Namespace+"/"+dip.Name, "ready", dip.Ready,
			"evicted", dip.Evicted, "atOnce", dip.AtOnce, "preempted", dip.Preempted)
	}
	return err
}
