// Package snapshot reads what the planner needs. Its caches let the drains of many nodes share their requests.
package snapshot

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// A tick gathers the changes that come close together, so that the passes that they wake share their reads.
// It grows with the pods that are read, whose sorting would otherwise take over: to 0.25 s at 200, and 1.7 s at 10,000.
// It grows again where hundreds of nodes are draining.
const (
	shortestTick = 50 * time.Millisecond
	longestTick  = 2 * time.Second
)

// A Cache is of one cluster. It may be dropped at any time.
type Cache struct {
	Client *kube.Client
	// IsUrgent is set before the first read, to keep the Pace at 1.
	IsUrgent bool
	clock    clock.PassiveClock
	// frozenAt is set if each collection is listed once, and none is watched.
	frozenAt time.Time

	// ctx bounds the watches, and the reads that outlast their callers.
	ctx        context.Context
	background parallel.Background
	// informers has a *slot, and reads a *sharedRead, for each key.
	informers, reads sync.Map
	// unserved has the optional kinds that cannot be listed.
	unserved sync.Map

	mu         sync.Mutex
	namespaces map[string]*namespaceState
	alarms     map[string]chan struct{}
	// podsRead is the sum of the namespaces' sizes.
	podsRead int
	crowd    atomic.Int64
}

// A namespaceState says what is worth reading of a namespace. It only grows.
type namespaceState struct {
	scope scope
	// hashes are by their label.
	hashes map[string]sets.Set[string]
	// distrusted is when its watch of pods was last found wanting.
	distrusted time.Time
	// journals has the oldest first.
	journals []*journal
	// size counts the pods of its last read.
	size int
	// waiting names, for each family of pods, the nodes whose passes have seen one of them.
	waiting map[string]sets.Set[string]
}

// Watch keeps what it has listed current, until ctx ends. Call Wait after that.
func Watch(ctx context.Context, client *kube.Client, clock clock.PassiveClock) *Cache {
	return &Cache{
		Client: client, clock: clock, ctx: ctx,
		namespaces: map[string]*namespaceState{}, alarms: map[string]chan struct{}{},
	}
}

// Once is for a single look at a cluster.
func Once(ctx context.Context, client *kube.Client) *Cache {
	c := Watch(ctx, client, clock.RealClock{})
	c.frozenAt = c.clock.Now()
	return c
}

// Wait returns once every watch has ended, as they must before Lambda freezes the process.
func (c *Cache) Wait() { c.background.Wait() }

// Tick is how long a pass that a change has woken should wait for more changes.
func (c *Cache) Tick() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	ticks := int(1+math.Sqrt(float64(c.podsRead))/3) * max(1, int(c.Pace())/2)
	return min(longestTick, shortestTick*time.Duration(ticks))
}

// ago is the earliest that a read of that age may have begun.
func (c *Cache) ago(age time.Duration) time.Time { return cmp.Or(c.frozenAt, c.clock.Now().Add(-age)) }

func (c *Cache) withState(namespace string, use func(*namespaceState)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.namespaces[namespace] == nil {
		c.namespaces[namespace] = &namespaceState{
			scope:  scope{values: map[string]sets.Set[string]{}, unread: map[string]sets.Set[string]{}},
			hashes: map[string]sets.Set[string]{}, waiting: map[string]sets.Set[string]{},
		}
	}
	use(c.namespaces[namespace])
}

// ListAgain has later snapshots of the namespace show every change to its pods that has been made by now.
func (c *Cache) ListAgain(namespace string) {
	c.withState(namespace, func(n *namespaceState) { n.distrusted = c.clock.Now() })
}

// Changed fires when one of the node's pods changes, or a sibling of one that was in a snapshot.
func (c *Cache) Changed(node string) chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alarms[node] == nil {
		c.alarms[node] = make(chan struct{}, 1)
	}
	return c.alarms[node]
}

func (c *Cache) wake(node string) {
	select {
	case c.Changed(node) <- struct{}{}:
	default:
	}
}

// familyOf is the same for the pods of one ReplicaSet, released or not, or else of one other controller.
func familyOf(pod *corev1.Pod) string {
	return cmp.Or(plan.HashOf(pod), string(ptr.Deref(metav1.GetControllerOfNoCopy(pod), metav1.OwnerReference{}).UID))
}

// wakeSiblings passes over a pod that is only starting, for which no step waits. The victims of one that
// preempts are soon gone, so the search for them waits for no pass.
func (c *Cache) wakeSiblings(pod *corev1.Pod) {
	var nodes []string
	if pod.Status.Phase != corev1.PodPending || pod.DeletionTimestamp != nil || preempts(pod) {
		c.withState(pod.Namespace, func(n *namespaceState) { nodes = n.waiting[familyOf(pod)].UnsortedList() })
	}
	if len(nodes) > 0 && preempts(pod) && pod.Spec.NodeName == "" {
		c.background.Go(func() { _, _ = c.Victims(c.ctx, pod) })
	}
	for _, node := range nodes {
		c.wake(node)
	}
}

// track widens each namespace's scope to a node's pods, and has changes to their families wake the node.
func (c *Cache) track(pods []*corev1.Pod) {
	for _, pod := range pods {
		if !(plan.Policy{}).Moves(pod) {
			continue
		}
		c.withState(pod.Namespace, func(n *namespaceState) {
			n.scope.cover(pod, &metav1.LabelSelector{MatchLabels: pod.Labels})
			n.waiting[familyOf(pod)] = withValues(n.waiting[familyOf(pod)], []string{pod.Spec.NodeName})
		})
	}
}
