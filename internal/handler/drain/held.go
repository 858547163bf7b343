package drain

import (
	"context"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/metrics"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/hold"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// newHeldTask is for a node that another drainer empties. It touches no instance.
func (in *invocation) newHeldTask(j job.Job, batch *drain.Batch) *task {
	t := &task{invocation: in, metrics: metrics.Values{}, log: in.Log.With("cluster", j.Cluster)}
	t.Drain = hold.Follow(batch, &j, hold.Terms{
		SurgeTimeout: in.Config.SurgeTimeout, Assist: in.Config.Cluster(j.Cluster).Assist, Until: in.ends,
		BeforePass: t.beforeHeldPass, Count: func(metric topology.Metric) { t.metrics[metric]++ }, Log: t.log,
	})
	follow := t.AfterPass
	t.AfterPass = func(ctx context.Context, pass drain.Pass) bool {
		finished := follow(ctx, pass)
		if finished && !pass.Overruled && j.Ledger.HasStops() {
			t.ending = ending{history.Drained, "no held pod is left"}
		}
		return finished
	}
	return t
}

func (t *task) beforeHeldPass(context.Context) error {
	if paused := t.review.Load().paused; paused != nil {
		t.Job.Paused = fleet.PausesCluster(paused, t.Job.Cluster, t.Config)
	}
	switch {
	case time.Now().After(t.Job.Expires):
		// While the node has its label, each sweep queues another.
		t.interrupt("another job follows its held pods")
		return drain.ErrOver
	case t.endsEarly.Load():
		return drain.ErrLater
	}
	return nil
}
