package snapshot

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

// A sharedRead lets drains that run side by side make one request where each would make its own.
type sharedRead[T any] struct {
	mu     sync.Mutex
	latest *result[T]
	// owed is whether a caller stopped waiting for the latest. The next one gets it, however old it is.
	owed bool
}

type result[T any] struct {
	began time.Time
	done  chan struct{}
	value T
	err   error
}

// share returns a read of key that began no earlier than the given time. The read goes on if ctx ends first.
func share[T any](ctx context.Context, c *Cache, key string, earliest time.Time, read func() (T, error)) (T, error) {
	s := entryOf(&c.reads, key, &sharedRead[T]{})
	s.mu.Lock()
	r := s.latest
	if r == nil || r.began.Before(earliest) && !s.owed {
		r = &result[T]{began: c.clock.Now(), done: make(chan struct{})}
		c.background.Go(func() {
			defer close(r.done)
			panicked := parallel.Try(func() { r.value, r.err = read() })
			r.err = cmp.Or(panicked, r.err)
		})
	}
	s.latest, s.owed = r, false
	s.mu.Unlock()

	select {
	case <-r.done:
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		s.owed = s.latest == r
		return *new(T), ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.err != nil && s.latest == r {
		s.latest = nil
	}
	return r.value, r.err
}

func entryOf[T any](entries *sync.Map, key string, fresh *T) *T {
	found, _ := entries.LoadOrStore(key, fresh)
	return found.(*T)
}
