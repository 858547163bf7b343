package evacuate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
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

// A mirror is a list that a watch keeps current. With no watch it is listed again, so a watch that
// is dropped or forbidden costs only time. Unlike an informer, it reports errors, and never backs off.
type mirror[T metav1.Object] struct {
	// reading is held while the API is asked, so that drains that run side by side share one list.
	reading sync.Mutex
	stop    context.CancelFunc

	mu      sync.Mutex
	items   map[types.UID]T
	sorted  []T
	options metav1.ListOptions
	listed  time.Time
	// live is whether a watch follows the list, and forbidden whether none may.
	live, forbidden bool
}

// A query says what a mirror is to show.
type query[T metav1.Object, L runtime.Object] struct {
	source  source[L]
	options metav1.ListOptions
	// since is the earliest that a list may have begun, if no watch has followed it. With afresh, it is so even then.
	since  time.Time
	afresh bool
	// changed hears of each object that the watch brings.
	changed func(T)
}

// mirrored returns objects that are shared, and must not be changed. They are as they all were at one moment.
func mirrored[T metav1.Object, L runtime.Object](ctx context.Context, f *following, m *mirror[T], q query[T, L]) ([]T, error) {
	m.reading.Lock()
	defer m.reading.Unlock()
	if items, current := m.snapshot(q.options, q.since, q.afresh); current {
		return items, nil
	}
	if m.stop != nil {
		m.stop()
	}
	began := time.Now()
	list, err := q.source.List(ctx, q.options)
	if err != nil {
		return nil, err
	}
	items, version, err := itemsOf[T](list)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	watching := f != nil && !m.forbidden
	m.items, m.sorted, m.options, m.listed, m.live = items, nil, q.options, began, watching
	m.mu.Unlock()
	if watching {
		options := q.options
		options.ResourceVersion, options.TimeoutSeconds = version, new(int64(watchSeconds))
		ctx, stop := context.WithCancel(f.ctx)
		m.stop = stop
		f.watches.Go(func() {
			m.follow(began, q.changed, func() (watch.Interface, error) {
				if err := f.limiter.Wait(ctx); err != nil {
					return nil, err
				}
				return q.source.Watch(ctx, options)
			})
		})
	}
	sorted, _ := m.snapshot(q.options, began, false)
	return sorted, nil
}

func itemsOf[T metav1.Object](list runtime.Object) (items map[types.UID]T, version string, err error) {
	items = map[types.UID]T{}
	// Each item gets memory of its own, so that one that stays does not keep the whole list alive.
	err = meta.EachListItemWithAlloc(list, func(object runtime.Object) error {
		if item, ok := object.(T); ok {
			item.SetManagedFields(nil)
			items[item.GetUID()] = item
		}
		return nil
	})
	if err == nil {
		version, err = meta.NewAccessor().ResourceVersion(list)
	}
	return items, version, err
}

// snapshot returns the same slice for as long as nothing has changed.
func (m *mirror[T]) snapshot(options metav1.ListOptions, since time.Time, afresh bool) (_ []T, current bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.items == nil || m.options != options || m.listed.Before(since) && (afresh || !m.live) {
		return nil, false
	}
	if m.sorted == nil {
		m.sorted = slices.SortedFunc(maps.Values(m.items), byName)
	}
	return m.sorted, true
}

func byName[T metav1.Object](a, b T) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// follow applies a watch's events to the list that began at the given time, for as long as no other has taken its place.
func (m *mirror[T]) follow(listed time.Time, changed func(T), open func() (watch.Interface, error)) {
	apply := func(change func()) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.listed.Equal(listed) {
			change()
		}
	}
	defer apply(func() { m.live = false })
	events, err := open()
	if err != nil {
		apply(func() { m.forbidden = apierrors.IsForbidden(err) })
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		item, ok := event.Object.(T)
		if !ok {
			return
		}
		item.SetManagedFields(nil)
		apply(func() {
			if m.sorted, m.items[item.GetUID()] = nil, item; event.Type == watch.Deleted {
				delete(m.items, item.GetUID())
			}
		})
		if changed != nil {
			changed(item)
		}
	}
}

// mirrors are one for each key.
type mirrors[T metav1.Object] struct{ byKey sync.Map }

func (m *mirrors[T]) of(key string) *mirror[T] {
	found, known := m.byKey.Load(key)
	if !known {
		found, _ = m.byKey.LoadOrStore(key, &mirror[T]{})
	}
	return found.(*mirror[T])
}
