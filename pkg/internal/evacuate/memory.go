package evacuate

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// longestLag ends the wait for a write that has changed nothing.
const longestLag = 30 * time.Second

// memory is what passes hand on to each other. Losing it costs only repeated tries and log lines.
type memory struct {
	mu       sync.Mutex
	attempts map[types.UID]attempt
	// learnt is replaced rather than changed, so that views can share it.
	learnt map[types.UID]lesson
	// marked are the nodes that the caller has marked as draining, by name. It too is replaced.
	marked map[string]*corev1.Node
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

func (m *memory) lessons() map[types.UID]lesson {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.learnt
}

func (m *memory) learn(workload types.UID, change func(*lesson)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	learnt, changed := map[types.UID]lesson{}, m.learnt[workload]
	maps.Copy(learnt, m.learnt)
	change(&changed)
	learnt[workload] = changed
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
	m.marked = marked
}

func (m *memory) marks() map[string]*corev1.Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.marked
}
