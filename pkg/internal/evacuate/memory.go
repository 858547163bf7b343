package evacuate

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// memory is what passes hand on to each other. Losing it costs only repeated tries and log lines.
type memory struct {
	mu       sync.Mutex
	attempts map[types.UID]attempt
	// learnt is replaced rather than changed, so that views can share it.
	learnt map[types.UID]lesson
}

// An attempt is the last step that was taken for a pod.
type attempt struct {
	step
	at      time.Time
	failure string
	// obstructed is since when its replacement has had an obstacle, if it has.
	obstructed time.Time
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
