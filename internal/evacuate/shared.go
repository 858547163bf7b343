package evacuate

import (
	"sync"
	"time"
)

// sharedReads lets drains that run side by side make one request where each would make its own.
type sharedReads[T any] struct {
	mu     sync.Mutex
	latest map[string]sharedRead[T]
}

type sharedRead[T any] struct {
	began  time.Time
	result func() (T, error)
}

// since returns a read of key that began no earlier than the given time. Unlike one that
// is merely in flight, it shows every write that the caller had made by then.
func (s *sharedReads[T]) since(earliest time.Time, key string, read func() (T, error)) (T, error) {
	s.mu.Lock()
	latest, ok := s.latest[key]
	if !ok || latest.began.Before(earliest) {
		latest = sharedRead[T]{began: time.Now(), result: sync.OnceValues(read)}
		if s.latest == nil {
			s.latest = map[string]sharedRead[T]{}
		}
		s.latest[key] = latest
	}
	s.mu.Unlock()
	result, err := latest.result()
	if err != nil {
		s.forget(key, latest.began)
	}
	return result, err
}

// forget keeps a failed read from standing in for later ones.
func (s *sharedReads[T]) forget(key string, began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest[key].began.Equal(began) {
		delete(s.latest, key)
	}
}

// expire has the next caller read again.
func (s *sharedReads[T]) expire(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.latest, key)
}
