package sweep

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// assistFor is how long one sweep follows its moves.
// The other drainer can finish them too: their budgets then allow it.
const assistFor = 20 * time.Second

// assist surges the pods that a budget holds on nodes that another drainer is emptying.
func (r *round) assist(ctx context.Context) error {
	if !r.cluster.Assist {
		return nil
	}
	isTainted := func(node *corev1.Node, _ string) bool { return mark.HasOtherDrainer(node) && mark.IsFree(node) }
	client, tainted, err := r.machines(ctx, kube.AllNodes, isTainted)
	if err != nil {
		return err
	}
	groups, err := r.groups()
	if err != nil {
		return err
	}
	tainted = slices.DeleteFunc(tainted, func(m machine) bool { return groups[m.Group].Paused })
	policy := plan.Assisting(r.Config.SurgeTimeout)
	for _, m := range tainted {
		policy.Assisted.Insert(m.node.Name)
	}
	labelled, markErr := parallel.Map(tainted, itemsAtOnce, func(m machine) (*corev1.Node, error) {
		return client.Mark(ctx, m.node, mark.Assist)
	})
	batch := drain.NewBatch(ctx, r.connect, clock.RealClock{}, itemsAtOnce)
	defer batch.Close()
	var drains []*drain.Drain
	for i, node := range labelled {
		if mark.IsAssisted(node) {
			j, log := &job.Job{Node: node.Name, Began: time.Now()}, r.log.With("instance", tainted[i].ID)
			drains = append(drains,
				batch.Add(drain.Order{Job: j, Policy: policy, Until: j.Began.Add(assistFor), Log: log}, node))
		}
	}
	return errors.Join(markErr, each(drains, func(d *drain.Drain) error {
		last, _ := d.Run(ctx)
		return cmp.Or(last.Err, ctx.Err())
	}))
}
