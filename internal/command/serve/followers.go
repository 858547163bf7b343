package serve

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// gathering lets the nodes whose evictions come together share their reads.
const gathering = 100 * time.Millisecond

// followers take the place of the queue and the drain function. Each replica follows every node that has a
// held pod, with no leader, since every step is safe to run twice.
type followers struct {
	mu      sync.Mutex
	waiting map[string]job.Job
	running sets.Set[string]
}

func (f *followers) add(j job.Job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if earlier, found := f.waiting[j.Node]; found {
		j = j.Merge(earlier)
	}
	f.waiting[j.Node] = j
}

// take leaves a job waiting while its node has a drain, which may be just about to finish.
func (f *followers) take() (jobs []*job.Job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for node, j := range f.waiting {
		if !f.running.Has(node) {
			jobs = append(jobs, &j)
			f.running.Insert(node)
			delete(f.waiting, node)
		}
	}
	return jobs
}

func (f *followers) done(node string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running.Delete(node)
}

func (s *Server) follow(_ context.Context, j job.Job) error {
	s.followers.add(j)
	return nil
}

// findHolding takes up the nodes that the other replica, or an earlier process, has labelled.
func (s *Server) findHolding(ctx context.Context) error {
	return s.Client.EachNode(ctx, mark.Leaving, func(node *corev1.Node) {
		if mark.IsHolding(node) {
			s.followers.add(job.NewHeld("", node.Name, time.Now()))
		}
	})
}

// work returns once ctx has ended, and every drain with it.
func (s *Server) work(ctx context.Context) {
	var batches parallel.Background
	defer batches.Wait()
	for drain.Sleep(ctx, clock.RealClock{}, gathering) {
		if jobs := s.followers.take(); len(jobs) > 0 {
			batches.Go(func() { s.runBatch(ctx, jobs) })
		}
	}
}

// runBatch ends when an invocation would, which bounds what its cache holds.
func (s *Server) runBatch(ctx context.Context, jobs []*job.Job) {
	batch := drain.NewBatch(ctx, s.connect, clock.RealClock{}, parallel.Unlimited)
	defer batch.Close()
	until := time.Now().Add(topology.NormalDrain().Work)
	drains := make([]*drain.Drain, len(jobs))
	for i, j := range jobs {
		drains[i] = batch.Add(drain.Task{
			Job: j, Policy: plan.Policy{SurgeTimeout: s.SurgeTimeout, WithdrawDelay: s.WithdrawDelay}, Until: until, Log: s.Log,
		}, nil)
	}
	parallel.Each(drains, parallel.Unlimited, func(d *drain.Drain) {
		defer s.followers.done(d.Job.Node)
		if err := parallel.Try(func() { s.moveHeldPods(ctx, d) }); err != nil {
			s.Log.Error("could not follow the node", "node", d.Job.Node, "error", err)
		}
	})
}

func (s *Server) moveHeldPods(ctx context.Context, d *drain.Drain) {
	var accounted time.Time
	for pass := range d.Passes(ctx) {
		for _, metric := range pass.Metrics() {
			s.meters.count(metric)
		}
		if pass.Outcome != "" {
			s.noteEnd(ctx, d, pass)
			return
		} else if pass.Err != nil && ctx.Err() == nil {
			s.Log.Warn("could not look at the node", "node", d.Job.Node, "error", pass.Err)
		}
		if time.Since(accounted) >= accountInterval {
			s.noteSoFar(ctx, d)
			accounted = time.Now()
		}
	}
	s.noteSoFar(ctx, d)
	s.followers.add(*d.Job)
}
