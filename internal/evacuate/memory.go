package evacuate

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// longestLag ends the wait for a write that has changed nothing.
	longestLag = 30 * time.Second
	// markLag is how long a watch may take to show a node's mark, before the node is read again.
	markLag = 5 * time.Second
)

// memory is what passes hand on to each other. Losing it costs only repeated tries and log lines.
type memory struct {
	mu       sync.Mutex
	attempts map[types.UID]attempt
	// learnt is replaced rather than changed, so that views can share it.
	learnt map[lessonKey]lesson
	// marked are the nodes that the caller has marked as draining, by name. It too is replaced.
	marked map[string]*corev1.Node
	// unconfirmed has when each was marked, until a list has shown that.
	unconfirmed map[string]time.Time
}

// An attempt is the last step that was taken for a pod.
type attempt struct {
	step
	at      time.Time
	failure string
	// obstructed is since when its replacement has had an obstacle, if it has.
	obstructed time.Time
	outdated   outdated
}

// outdated is a version of a pod that a write has replaced, or has found replaced.
type outdated struct {
	by      Verb
	version string
}

func (a attempt) did(verbs ...Verb) bool { return a.failure == "" && slices.Contains(verbs, a.verb) }

// isUnseen is whether a step is called for only because a watch has yet to show its write.
// Watches lag when the API server is busy, and repeating the write would make it busier.
func (a attempt) isUnseen(next Verb, pod *corev1.Pod, now time.Time) bool {
	if a.outdated == (outdated{next, pod.ResourceVersion}) {
		return now.Sub(a.at) < longestLag
	}
	return a.did(next) && next.writes() && now.Sub(a.at) < retryPause
}

func (m *memory) last(pod types.UID) attempt {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.attempts[pod]
}

func (m *memory) note(pod types.UID, a attempt) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.attempts == nil {
		m.attempts = map[types.UID]attempt{}
	}
	m.attempts[pod] = a
}

func (m *memory) lessons() map[lessonKey]lesson {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.learnt
}

func (m *memory) learn(key lessonKey, change func(*lesson)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	learnt, changed := map[lessonKey]lesson{}, m.learnt[key]
	maps.Copy(learnt, m.learnt)
	change(&changed)
	learnt[key] = changed
	m.learnt = learnt
}

// NoteMark takes a node as the caller has just stored it. A watch may show that only later,
// and until then each node's pods would take their turns as if no other were draining.
func (e *Evacuator) NoteMark(node *corev1.Node) {
	m := &e.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	marked := map[string]*corev1.Node{}
	maps.Copy(marked, m.marked)
	if marked[node.Name] = node; node.Labels[leavingKey] != string(Draining) {
		delete(marked, node.Name)
	}
	if m.marked = marked; m.unconfirmed == nil {
		m.unconfirmed = map[string]time.Time{}
	}
	m.unconfirmed[node.Name] = time.Now()
}

// MayHaveLostMark is whether a node that the caller marked as draining no longer shows as that:
// it has registered again, or another drain has ended and taken the marks off.
func (e *Evacuator) MayHaveLostMark(ctx context.Context, node string) bool {
	draining, err := e.readDraining(ctx, e.following.tickBegan())
	m := &e.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if draining[node] != nil {
		delete(m.unconfirmed, node)
	}
	return err == nil && draining[node] == nil && time.Since(m.unconfirmed[node]) > markLag
}

func (m *memory) marks() map[string]*corev1.Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.marked
}
