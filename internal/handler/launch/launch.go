// Package launch handles the launch queue: it tags each new instance with its reservation, annotates
// its node, and lets the launch go on. No failure makes it hold a launch for longer than was asked for.
package launch

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

// Rest is how long a job should wait in the queue between its passes.
const Rest = 3 * time.Second

// A pass makes five bounded calls to AWS and one look at the cluster, which fit within the function's timeout.
const (
	awsTimeout     = 2500 * time.Millisecond
	clusterTimeout = 5 * time.Second
)

// Handler is the launch function.
type Handler struct {
	Config   config.Config
	Fleet    *fleet.Fleet
	Clusters *kube.Pool
	Launches queue.Sender[job.Launch]
	// Linger is how long a job goes on for its tags and annotations alone. After that they are left to sweep.
	Linger time.Duration
	Log    *slog.Logger
}

// Handle makes one pass over each of a batch's jobs, and queues a successor for each unfinished one.
func (h *Handler) Handle(ctx context.Context, event events.SQSEvent) events.SQSEventResponse {
	failures := &queue.Failures{Log: h.Log}
	batch := queue.Read(event, job.DecodeLaunch, failures)
	instances := h.describe(ctx, batch.Jobs())

	byCluster := map[string][]*pass{}
	for _, j := range batch.Jobs() {
		p := &pass{Handler: h, job: j, log: h.Log.With("instance", j.Instance)}
		if instance, ok := instances[j.Instance]; ok {
			p.instance, p.job.Address = &instance, instance.Address
		}
		if unmanaged := p.identify(); unmanaged != nil {
			p.log.Info("ignored", "kind", "launch", "reason", unmanaged.Error())
		} else {
			byCluster[p.job.Cluster] = append(byCluster[p.job.Cluster], p)
		}
	}
	// No cluster's successors wait for another cluster to answer.
	shield := func(p *pass, work func()) { failures.Shield(batch.Messages(p.job.Instance), work) }
	parallel.Each(slices.Collect(maps.Keys(byCluster)), parallel.Unlimited, func(name string) {
		unfinished := h.runAll(ctx, name, byCluster[name], shield)
		ctx, cancel := context.WithTimeout(ctx, awsTimeout)
		defer cancel()
		queue.Send(ctx, h.Launches, unfinished, batch, failures)
	})
	return failures.Response
}

func (h *Handler) runAll(
	ctx context.Context, cluster string, passes []*pass, shield func(*pass, func()),
) (unfinished []job.Launch) {
	search := h.searchFor(cluster, passes, time.Now())
	var mu sync.Mutex
	parallel.Each(passes, parallel.Unlimited, func(p *pass) {
		shield(p, func() {
			if p.run(ctx, search); isFinished(p.job, h.Linger, time.Now()) {
				p.log.Info("launched", "node", p.job.Node, "tagged", p.job.Tagged, "annotated", p.job.Annotated)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			unfinished = append(unfinished, p.job)
		})
	})
	return unfinished
}

// describe can leave out an instance that exists: EC2 may take seconds to show a new one.
func (h *Handler) describe(ctx context.Context, jobs []job.Launch) map[string]fleet.Instance {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	var ids []string
	for _, j := range jobs {
		if !j.Tagged {
			ids = append(ids, j.Instance)
		}
	}
	instances, err := h.Fleet.Instances(ctx, ids)
	if err != nil {
		h.Log.Warn("could not describe the launching instances", "instances", ids, "error", err)
	}
	return instances
}
