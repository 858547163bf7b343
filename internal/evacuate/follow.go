package evacuate

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/iter"
	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/flowcontrol"
)

// A tick gathers the changes that come close together, so that the passes that they wake share one survey.
// It grows with the surveys, whose cost would otherwise take over.
const (
	shortestTick = 50 * time.Millisecond
	podsPerTick  = 200
)

// Most passes that no change has woken find nothing to do, so a drain of many nodes makes fewer.
const (
	nodesPerInterval = 40
	longestInterval  = 4 * time.Second
)

// following is an Evacuator's watches, and who waits for them.
type following struct {
	ctx     context.Context
	limiter flowcontrol.RateLimiter
	watches conc.WaitGroup
	inHand  *semaphore.Weighted
	// surveyed is the sum of sizes.
	surveyed atomic.Int64

	// expected are the nodes that are to be drained, and critical their pods that are, once gathered.
	expected           []string
	critical           []*corev1.Pod
	gathered, preceded sync.Once

	mu     sync.Mutex
	alarms map[string]chan struct{}
	// sizes count the pods of each namespace's last survey.
	sizes map[string]int
	// waiting names, for each family of pods, the nodes whose last pass saw one of them.
	waiting map[family]sets.Set[string]
}

// A family is the pods of one ReplicaSet, released or not, or else of one other controller.
type family struct{ namespace, key string }

func familyOf(pod *corev1.Pod) family {
	if hash := hashOf(pod); hash != "" {
		return family{pod.Namespace, hash}
	}
	return family{pod.Namespace, string(unreadWorkload(pod).uid)}
}

// Follow has the Evacuator watch what it has listed, rather than list it in every pass. Call it before
// any pass. stop returns once every watch has ended, as they must before Lambda freezes the process.
func (e *Evacuator) Follow(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	e.following = &following{
		ctx: ctx, limiter: e.client.Limiter, inHand: semaphore.NewWeighted(podsInHand),
		alarms: map[string]chan struct{}{}, sizes: map[string]int{}, waiting: map[family]sets.Set[string]{},
	}
	return func() {
		cancel()
		e.following.watches.Wait()
	}
}

// Expect names the nodes that passes will be made over. Call it after Follow, and before any pass.
func (e *Evacuator) Expect(nodes ...string) { e.following.expected = nodes }

// gather lists the pods of all expected nodes before the first survey, whose scope would otherwise grow with each.
func (e *Evacuator) gather(ctx context.Context) {
	f := e.following
	if f == nil {
		return
	}
	f.gathered.Do(func() {
		// A node that cannot be listed fails its own pass.
		lists := iter.Mapper[string, []*corev1.Pod]{MaxGoroutines: podsAtOnce}.Map(f.expected, func(node *string) []*corev1.Pod {
			pods, _ := e.podsOn(ctx, *node)
			return pods
		})
		f.critical = matching(slices.Concat(lists...), func(pod *corev1.Pod) bool { return isCritical(pod) && pod.Labels[hashLabel] != "" })
	})
}

func (f *following) pace(namespace string, pods int) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.surveyed.Add(int64(pods - f.sizes[namespace]))
	f.sizes[namespace] = pods
}

// stretch lengthens the pause between passes by the number of nodes.
func (f *following) stretch(interval time.Duration) time.Duration {
	return min(longestInterval, interval*time.Duration(1+len(f.expected)/nodesPerInterval))
}

func (f *following) tick() time.Duration {
	return min(f.stretch(PassInterval), shortestTick*time.Duration(1+f.surveyed.Load()/podsPerTick))
}

// tickBegan is the earliest that a read may have begun for a pass that begins now to share it.
func (f *following) tickBegan() time.Time {
	if f == nil {
		return time.Now()
	}
	return time.Now().Truncate(f.tick())
}

// Rest waits for a node's next pass: until the next multiple of the interval, or until a pod that bears on it changes.
// It reports whether the context has lasted. A pass that has failed should rest for longer than PassInterval, which no change cuts short.
func (e *Evacuator) Rest(ctx context.Context, node string, interval time.Duration) bool {
	if e.following == nil || interval > PassInterval {
		return Pause(ctx, interval)
	}
	select {
	case <-ctx.Done():
	case <-onNext(e.following.stretch(interval)):
	case <-e.following.alarmOf(node):
		return Pause(ctx, e.following.tick())
	}
	return ctx.Err() == nil
}

// Pause waits until the next multiple of the interval, and reports whether the context has lasted.
func Pause(ctx context.Context, interval time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-onNext(interval):
	}
	return ctx.Err() == nil
}

// onNext fires at the next multiple of the interval, so that passes begin together.
func onNext(interval time.Duration) <-chan time.Time {
	return time.After(time.Until(time.Now().Truncate(interval).Add(interval)))
}

func (f *following) alarmOf(node string) chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.alarms[node] == nil {
		f.alarms[node] = make(chan struct{}, 1)
	}
	return f.alarms[node]
}

func (f *following) wake(node string) {
	select {
	case f.alarmOf(node) <- struct{}{}:
	default:
	}
}

// subscribe has changes to the pods' families wake the node.
func (f *following) subscribe(node string, pods []*corev1.Pod) {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pod := range pods {
		if key := familyOf(pod); f.waiting[key] == nil {
			f.waiting[key] = sets.New(node)
		} else {
			f.waiting[key].Insert(node)
		}
	}
}

// hear passes over a pod that is only starting, for which no step waits.
func (f *following) hear(pod *corev1.Pod) {
	if pod.Status.Phase == corev1.PodPending && !isTerminating(pod) {
		return
	}
	f.mu.Lock()
	nodes := f.waiting[familyOf(pod)].UnsortedList()
	f.mu.Unlock()
	for _, node := range nodes {
		f.wake(node)
	}
}
