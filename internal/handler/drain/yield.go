package drain

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// Every invocation begins by reading. Enough of them slow the API server down, and with it the controllers,
// whose few workers each wait for their answers. Then no replacement comes, so some batches stand back.
const (
	// An API server is swamped if it takes slowAnswer over one Node while more than crowd nodes are draining.
	slowAnswer = 200 * time.Millisecond
	crowd      = 200
	// mostYields invocations are shorter than the overtime that a pod gets for having been reached late.
	mostYields = 8
	// spareTime must be left until the deadline.
	spareTime = 5 * time.Minute
)

var errYielded = errors.New("the invocation is left to other nodes")

// mayYield is whether a job can leave an invocation to others.
func mayYield(j job.Job, now time.Time) bool {
	isClosed := j.Node != "" && !j.Cordoned.IsZero()
	return isClosed && !j.Spot && !j.Planned && !j.Stopped && j.Yields < mostYields && j.Deadline.Sub(now) > spareTime
}

// yielding says, for each cluster, whether its jobs sit the invocation out.
// They do so together, since they share their reads.
func (in *invocation) yielding(ctx context.Context, all []job.Job) map[string]func() bool {
	byCluster, yields := map[string][]job.Job{}, map[string]func() bool{}
	for _, j := range all {
		byCluster[j.Cluster] = append(byCluster[j.Cluster], j)
	}
	for name, jobs := range byCluster {
		yields[name] = sync.OnceValue(func() bool {
			isPressing := func(j job.Job) bool { return !mayYield(j, time.Now()) }
			return !slices.ContainsFunc(jobs, isPressing) && in.isSwamped(ctx, jobs[0])
		})
	}
	return yields
}

// isSwamped leaves a cluster that does not answer to the pass, which reports that.
func (in *invocation) isSwamped(ctx context.Context, j job.Job) bool {
	ctx, cancel := context.WithDeadline(ctx, in.ends)
	defer cancel()
	client, err := in.Clusters.Get(ctx, j.Cluster)
	if err != nil {
		return false
	}
	asked := time.Now()
	if _, err := client.NodeNamed(ctx, j.Node, j.Instance); err != nil || time.Since(asked) < slowAnswer {
		return false
	}
	// The crowd is counted only before the first yield in a row, since counting adds to the load.
	if j.Yields > 0 {
		return true
	}
	options := kube.DrainingNodes
	options.Limit = crowd + 1
	draining, err := client.NodeMetadata().List(ctx, options)
	return err == nil && len(draining.Items) > crowd
}

// yield has the pass left out, if the invocation is left to others. The heartbeats go on.
func (t *task) yield() error {
	if !t.yields[t.Job.Cluster]() {
		t.Job.Yields = 0
		return nil
	}
	if !t.hasYielded {
		t.hasYielded, t.Job.Yields = true, t.Job.Yields+1
		t.log.Info("the API server is swamped, so other nodes go first", "node", t.Job.Node, "slices", t.Job.Yields)
	}
	return errYielded
}
