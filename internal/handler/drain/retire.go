// Package drain handles the drain queue: it empties each job's node, keeps its
// lifecycle action alive meanwhile, and then lets the machine go, or terminates it.
package drain

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/sourcegraph/conc"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/metrics"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/room"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// A slice, the overrun of its last pass, and two calls to AWS fit within the function's timeout.
const (
	passOverrun = 3 * time.Second
	awsTimeout  = 3 * time.Second
)

// Handler is the drain function.
type Handler struct {
	Config   config.Config
	Fleet    *fleet.Fleet
	Clusters *kube.Pool
	Jobs     queue.Sender[job.Job]
	Metrics  metrics.Recorder
	Log      *slog.Logger
}

// Handle works on all of a batch's jobs for one slice, and queues a successor for each unfinished one.
// A blocked pod or an unreachable cluster is no failure: the job just goes round.
func (h *Handler) Handle(ctx context.Context, event events.SQSEvent) events.SQSEventResponse {
	failures := &queue.Failures{Log: h.Log}
	batch := queue.Read(event, job.Decode, failures)

	s := &slice{Handler: h, ends: time.Now().Add(topology.Slice), invocation: ctx, evacuators: map[*kube.Client]*evacuate.Evacuator{}}
	s.stock.moves, s.stock.tagged = map[string]*room.Move{}, map[string]bool{}
	var mu sync.Mutex
	var unfinished []job.Job
	var wg conc.WaitGroup
	var surged sets.Set[string]
	s.jobs = s.verify(ctx, batch.Jobs())
	s.yields = s.yielding(ctx)
	s.beside(ctx, func(ctx context.Context) { surged = s.surgeReclaimed(ctx, s.jobs) })
	for _, j := range s.jobs {
		wg.Go(func() {
			failures.Shield(batch.Messages(j.Instance), func() {
				d := &drain{slice: s, job: j, tally: metrics.Values{}, log: h.Log.With("cluster", j.Cluster, "instance", j.Instance)}
				defer h.Metrics.Record(j.Cluster, d.tally)
				if !d.run(ctx) {
					mu.Lock()
					defer mu.Unlock()
					unfinished = append(unfinished, d.job)
				}
			})
		})
	}
	wg.Wait()
	for _, unfollow := range s.unfollow {
		unfollow()
	}
	s.stock.work.Wait()
	for i, j := range unfinished {
		unfinished[i].Tagged = j.Tagged || s.stock.tagged[j.Instance]
		unfinished[i].Surged = j.Surged || surged.Has(j.Instance)
	}

	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	queue.Send(ctx, h.Jobs, unfinished, batch, failures)
	return failures.Response
}

// A slice is what the jobs of one invocation share.
type slice struct {
	*Handler
	// invocation bounds the watches.
	invocation context.Context
	ends       time.Time
	jobs       []job.Job
	// instances are the jobs' own, as the slice began, or nil if EC2 did not answer.
	instances map[string]fleet.Instance
	stock     stock
	// yields are by cluster.
	yields map[string]func() bool

	mu         sync.Mutex
	evacuators map[*kube.Client]*evacuate.Evacuator
	unfollow   []func()
}

// evacuator is shared by the jobs of a cluster.
func (d *drain) evacuator(client *kube.Client) *evacuate.Evacuator {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.evacuators[client] == nil {
		e := evacuate.New(client)
		d.evacuators[client], d.unfollow = e, append(d.unfollow, e.Follow(d.invocation))
		var nodes []string
		for _, j := range d.jobs {
			if j.Cluster == d.job.Cluster && j.Node != "" {
				nodes = append(nodes, j.Node)
			}
		}
		e.Expect(nodes...)
	}
	return d.evacuators[client]
}
