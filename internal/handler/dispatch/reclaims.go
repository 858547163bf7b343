package dispatch

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// tellWebhooks writes spot's notice on the nodes that another drainer will empty, so that no hold outlasts it.
func (h *Handler) tellWebhooks(ctx context.Context, unmanaged []departure, failures *queue.Failures) {
	ctx, cancel := context.WithTimeout(ctx, cordonTimeout)
	defer cancel()
	parallel.Each(h.Config.Clusters, parallel.Unlimited, func(cluster config.Cluster) {
		reclaimed := slices.DeleteFunc(slices.Clone(unmanaged), func(d departure) bool {
			return !cluster.Webhook || d.Kind != notice.Spot || !slices.Contains(d.described.Clusters, cluster.Name)
		})
		if len(reclaimed) == 0 {
			return
		}
		if err := h.markReclaimed(ctx, cluster.Name, reclaimed); err != nil {
			for _, d := range reclaimed {
				failures.Add(d.messageID, "could not tell the webhook of the notice", err)
			}
		}
	})
}

func (h *Handler) markReclaimed(ctx context.Context, cluster string, reclaimed []departure) error {
	client, err := h.Clusters.Get(ctx, cluster)
	if err != nil {
		return err
	}
	var hosts []topology.Host
	for _, d := range reclaimed {
		hosts = append(hosts, d.described.Host)
	}
	nodes, err := client.NodesByName(ctx, hosts)
	if err != nil {
		return err
	}
	_, err = parallel.Map(reclaimed, parallel.Unlimited, func(d departure) (*corev1.Node, error) {
		node := nodes[d.Instance]
		if node == nil {
			return nil, nil
		}
		h.Log.Info("holds end early", "cluster", cluster, "instance", d.Instance, "node", node.Name, "deadline", d.Deadline)
		return client.Mark(ctx, node, mark.Reclaim(terms.Notice{At: d.Time, Deadline: d.Deadline}))
	})
	return err
}
