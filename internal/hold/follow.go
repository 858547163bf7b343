package hold

import (
	"context"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Terms are those on which a node's held pods are moved.
type Terms struct {
	SurgeTimeout time.Duration
	// Assist hands the node back to sweep, which may have released other pods on it.
	Assist bool
	// Until is when to stop for now.
	Until      time.Time
	BeforePass func(context.Context) error
	Count      func(topology.Metric)
	Log        *slog.Logger
}

// Follow adds a drain to the batch that surges and evicts the held pods of the job's node, and no others.
// It is finished once none is left. It never cordons the node.
func Follow(batch *drain.Batch, j *job.Job, terms Terms) *drain.Drain {
	d := batch.Add(drain.Order{
		Job: j, Policy: plan.Holding(terms.SurgeTimeout), Until: terms.Until, Log: terms.Log, BeforePass: terms.BeforePass,
	}, nil)
	d.AfterPass = func(ctx context.Context, pass drain.Pass) (finished bool) {
		for _, pod := range pass.Pods {
			if metric := pod.Metric(); metric != "" {
				terms.Count(metric)
			}
		}
		if pass.Err != nil && ctx.Err() == nil {
			terms.Log.Warn("could not look at the node", "node", j.Node, "error", pass.Err)
		}
		return pass.Overruled || pass.NoNode || pass.Outcome != "" && d.EndHolding(ctx, terms.lastMark)
	}
	return d
}

func (t Terms) lastMark(node *corev1.Node) {
	if mark.EndHolding(node); t.Assist && mark.HasOtherDrainer(node) {
		mark.Assist(node)
	}
}
