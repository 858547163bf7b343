package snapshot

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// watchSeconds bounds how long a watch that has stalled can pass for a quiet one.
const watchSeconds = 300

// A source is a collection of the API, of which L is the list.
type source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// A watchedList is kept current by a watch. With no watch it is listed again, so a watch that is
// dropped or forbidden costs only time. Unlike an informer, it reports errors, and never backs off.
// https://kubernetes.io/docs/reference/using-api/api-concepts/#efficient-detection-of-changes
type watchedList[T metav1.Object] struct {
	// reading is full while the API is asked, so that drains that run side by side share one list.
	reading   chan struct{}
	current   *listing[T]
	forbidden atomic.Bool
}

// A listing is one list, and the watch that follows it.
type listing[T metav1.Object] struct {
	options metav1.ListOptions
	began   time.Time
	// watching ends with the watch.
	watching context.Context
	stop     context.CancelFunc

	mu     sync.Mutex
	items  map[types.UID]T
	sorted []T
}

// A query says what a watchedList is to show.
type query[T metav1.Object] struct {
	key     string
	options metav1.ListOptions
	// listedSince is a time after which the list must have begun, even if a watch follows it.
	listedSince time.Time
	// changed hears of each object that the watch brings.
	changed func(T)
}

// list returns objects that are shared, and must not be changed. They are as they all were at one moment.
func list[T metav1.Object, L runtime.Object](ctx context.Context, c *Cache, from source[L], q query[T]) ([]T, error) {
	w := entryOf(&c.lists, q.key, &watchedList[T]{reading: make(chan struct{}, 1)})
	asked := c.ago(0)
	w.reading <- struct{}{}
	defer func() { <-w.reading }()
	if l := w.current; l != nil {
		if l.options == q.options && l.began.After(q.listedSince) && (l.watching.Err() == nil || !l.began.Before(asked)) {
			return l.all(), nil
		}
		l.stop()
	}
	l := &listing[T]{options: q.options, began: c.clock.Now(), items: map[types.UID]T{}}
	listed, err := from.List(ctx, q.options)
	if err == nil {
		// Each item gets memory of its own, so that one that stays does not keep the whole list alive.
		err = meta.EachListItemWithAlloc(listed, func(item runtime.Object) error {
			l.apply(watch.Added, item.(T))
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	w.current = l
	l.watching, l.stop = context.WithCancel(c.ctx)
	if !c.frozenAt.IsZero() || w.forbidden.Load() {
		l.stop()
		return l.all(), nil
	}
	options := q.options
	options.ResourceVersion, _ = meta.NewAccessor().ResourceVersion(listed)
	options.TimeoutSeconds = new(int64(watchSeconds))
	c.background.Go(func() {
		defer l.stop()
		if c.Client.Limiter.Wait(l.watching) != nil {
			return
		}
		events, err := from.Watch(l.watching, options)
		w.forbidden.Store(apierrors.IsForbidden(err))
		if err == nil {
			l.follow(events, q.changed)
		}
	})
	return l.all(), nil
}

func (l *listing[T]) follow(events watch.Interface, changed func(T)) {
	defer events.Stop()
	for event := range events.ResultChan() {
		item, ok := event.Object.(T)
		if !ok {
			return
		}
		l.apply(event.Type, item)
		if changed != nil {
			changed(item)
		}
	}
}

func (l *listing[T]) apply(event watch.EventType, item T) {
	item.SetManagedFields(nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sorted, l.items[item.GetUID()] = nil, item
	if event == watch.Deleted {
		delete(l.items, item.GetUID())
	}
}

func (l *listing[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sorted == nil {
		l.sorted = slices.SortedFunc(maps.Values(l.items), func(a, b T) int {
			return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
		})
	}
	return l.sorted
}
