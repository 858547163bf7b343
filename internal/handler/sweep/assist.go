package sweep

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// assistFor is how long one sweep follows its moves. The other drainer can finish them too: their budgets then allow it.
const assistFor = 20 * time.Second

// assist surges the pods that a budget holds on nodes that another drainer is emptying.
func (r *round) assist(ctx context.Context) error {
	if !r.cluster.Assist {
		return nil
	}
	client, tainted, err := r.machines(ctx, kube.AllNodes, func(node *corev1.Node) bool { return evacuate.HasOtherDrainer(node) && evacuate.IsFree(node) })
	if err != nil {
		return err
	}
	groups, err := r.groups()
	if err != nil {
		return err
	}
	tainted = slices.DeleteFunc(tainted, func(m machine) bool { return groups[m.Group].Paused })
	policy := evacuate.Assisting(r.Config.SurgeTimeout)
	for _, m := range tainted {
		policy.Assisted.Insert(m.node.Name)
	}
	evacuator, began := evacuate.New(client), time.Now()
	return each(tainted, func(m machine) error {
		node, err := evacuate.Apply(ctx, client, m.node, evacuate.Assist)
		if err != nil || !evacuate.IsAssisted(node) {
			return err
		}
		order := evacuate.NewOrder(policy, node.Name, began, r.log.With("instance", m.ID, "node", node.Name))
		_, err = evacuator.Repeat(ctx, order, func(at time.Time, pods []evacuate.Status) bool {
			return at.Sub(began) >= assistFor || !slices.ContainsFunc(pods, evacuate.Status.Serves)
		})
		return err
	})
}
