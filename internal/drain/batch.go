package drain

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

const (
	podsAtOnce = 32
	// podsInHand bounds the pods of the passes that are under way. An API server queues some 300 requests of one user and
	// refuses the rest, and a step that has waited in a queue acts on an old view. An urgent batch always fits.
	podsInHand = 10 * podsAtOnce
)

// A Batch is the drains of one cluster that run side by side, and share their reads.
type Batch struct {
	connect func(context.Context) (*kube.Client, error)
	clock   clock.Clock
	workers int
	inHand  *semaphore.Weighted
	ctx     context.Context
	cancel  context.CancelFunc

	// first are the drains that begin together, and critical those of them that have a critical pod to release.
	first, critical []starter
	listed          sync.Once
	// isUrgent is whether any of the drains is.
	isUrgent bool

	mu     sync.Mutex
	caches map[*kube.Client]*snapshot.Cache
	// failedSurges are by instance, since terms differ. The nodes of one command have none, and so share theirs.
	failedSurges map[string]map[types.UID]plan.FailedSurge
}

type starter struct {
	node  string
	ahead chan struct{}
}

// NewBatch makes no call. The caller runs the drains in the order of Add, so many at a time, or all if workers is zero.
func NewBatch(
	ctx context.Context, connect func(context.Context) (*kube.Client, error), clock clock.Clock, workers int,
) *Batch {
	ctx, cancel := context.WithCancel(ctx)
	return &Batch{
		connect: connect, clock: clock, workers: workers, inHand: semaphore.NewWeighted(podsInHand), ctx: ctx, cancel: cancel,
		caches: map[*kube.Client]*snapshot.Cache{}, failedSurges: map[string]map[types.UID]plan.FailedSurge{},
	}
}

// Add takes the node as well, if the caller has read it.
func (b *Batch) Add(task Task, node *corev1.Node) *Drain {
	s := starter{task.Job.Node, make(chan struct{})}
	if s.node != "" && (b.workers == 0 || len(b.first) < b.workers) {
		b.first = append(b.first, s)
	}
	d := &Drain{
		Task: task, Node: node, batch: b, letOthersGo: sync.OnceFunc(func() { close(s.ahead) }),
		attempts: map[types.UID]*attempt{}, memory: plan.NewMemory(), rest: RetryInterval,
	}
	b.isUrgent = b.isUrgent || task.Job.IsUrgent(d.now())
	return d
}

// Close returns once no request is under way.
func (b *Batch) Close() {
	b.cancel()
	for _, cache := range b.caches {
		cache.Wait()
	}
}

// Cache is a new one if the cluster has been located anew.
func (b *Batch) Cache(ctx context.Context) (*snapshot.Cache, error) {
	client, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.caches[client] == nil {
		b.caches[client] = snapshot.Watch(b.ctx, client, b.clock)
		b.caches[client].IsUrgent = b.isUrgent
	}
	return b.caches[client], nil
}

// listFirst lists the pods of the nodes that begin together. One that cannot be listed fails its own pass.
func (b *Batch) listFirst(ctx context.Context, cache *snapshot.Cache) {
	b.listed.Do(func() {
		lists, _ := parallel.Map(b.first, podsAtOnce, func(s starter) ([]*corev1.Pod, error) {
			return cache.Pods(ctx, s.node)
		})
		for i, pods := range lists {
			if slices.ContainsFunc(pods, goesFirst) {
				b.critical = append(b.critical, b.first[i])
			}
		}
	})
}

// admit lets a pass take up its ordinary pods, once the critical ones of the first nodes have had their chance.
// A batch that is a small part of the crowd gets as small a part of podsInHand, but always one node.
func (b *Batch) admit(ctx context.Context, pods int, pace snapshot.Pace) (done func()) {
	for _, s := range b.critical {
		select {
		case <-ctx.Done():
		case <-s.ahead:
		}
	}
	weight := int64(min(podsInHand, min(pods, podsAtOnce)*max(1, pace.Nodes()/max(1, len(b.first)))))
	if b.inHand.Acquire(ctx, weight) != nil {
		return func() {}
	}
	return func() { b.inHand.Release(weight) }
}

func (b *Batch) failedSurgesOf(j *job.Job) map[types.UID]plan.FailedSurge {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.failedSurges[j.Instance])
}

func (b *Batch) noteFailedSurge(j *job.Job, workload types.UID, change func(*plan.FailedSurge)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failedSurges[j.Instance] == nil {
		b.failedSurges[j.Instance] = map[types.UID]plan.FailedSurge{}
	}
	failed := b.failedSurges[j.Instance][workload]
	change(&failed)
	b.failedSurges[j.Instance][workload] = failed
}

// Sleep waits until the next multiple of the interval, and reports whether the context has lasted.
func Sleep(ctx context.Context, clock clock.Clock, interval time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-onNext(clock, interval):
	}
	return ctx.Err() == nil
}

// onNext fires at the next multiple of the interval, so that passes begin together.
func onNext(clock clock.Clock, interval time.Duration) <-chan time.Time {
	now := clock.Now()
	return clock.After(now.Truncate(interval).Add(interval).Sub(now))
}
