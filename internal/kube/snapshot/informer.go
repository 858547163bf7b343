package snapshot

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

type object interface {
	metav1.Object
	runtime.Object
}

// A source is a collection of the API, of which L is the list.
type source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// A query says what an informer is to show.
type query[T object] struct {
	key     string
	options metav1.ListOptions
	// listedSince is a time after which the list must have begun, even if a watch follows it.
	listedSince time.Time
	// changed hears of each object that the watch brings.
	changed func(T)
	// journaled has an informer of a part of a namespace's pods keep a journal, and is given that once it has its list.
	journaled func(*journal)
	part      part
}

// A slot holds the latest informer for a key. Its lock lets drains that run side by side share one.
type slot struct {
	reading   chan struct{}
	latest    *informer
	forbidden atomic.Bool
}

// An informer ends at its first failure, where client-go's would back off and serve old objects meanwhile.
// The next read starts another, so it gets either an error or a new list.
type informer struct {
	options metav1.ListOptions
	began   time.Time
	store   cache.Store
	journal *journal
	synced  <-chan struct{}
	running context.Context
	stop    context.CancelCauseFunc
}

// list returns objects that are shared, and must not be changed. They are as they all were at one moment.
func list[T object, L runtime.Object](ctx context.Context, c *Cache, from source[L], q query[T]) ([]T, error) {
	i, err := informerFor(ctx, c, from, q, c.ago(0))
	if err != nil {
		return nil, err
	}
	return sorted[T](i.store), nil
}

// informerFor returns one that has made its list, and that still runs or else began no earlier than it was asked for.
func informerFor[T object, L runtime.Object](
	ctx context.Context, c *Cache, from source[L], q query[T], asked time.Time,
) (*informer, error) {
	s := entryOf(&c.informers, q.key, &slot{reading: make(chan struct{}, 1)})
	s.reading <- struct{}{}
	defer func() { <-s.reading }()
	if i := s.latest; i != nil {
		if i.options == q.options && i.began.After(q.listedSince) && (i.running.Err() == nil || !i.began.Before(asked)) {
			return i, nil
		}
		i.stop(nil)
	}
	i := inform(c, s, from, q)
	select {
	case <-i.synced:
	case <-i.running.Done():
	case <-ctx.Done():
		i.stop(ctx.Err())
	}
	select {
	case <-i.synced:
		if s.latest = i; i.journal != nil {
			q.journaled(i.journal)
		}
		return i, nil
	default:
		return nil, context.Cause(i.running)
	}
}

func inform[T object, L runtime.Object](c *Cache, s *slot, from source[L], q query[T]) *informer {
	i := &informer{options: q.options, began: c.clock.Now()}
	// Failures go to the reader, and not to client-go's log.
	i.running, i.stop = context.WithCancelCause(klog.NewContext(c.ctx, klog.Logger{}))
	var hasListed atomic.Bool
	calls := &cache.ListWatch{
		// The reflector's own options would accept a list from a cache that is behind.
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			if hasListed.Swap(true) {
				return nil, i.end(context.Canceled)
			}
			listed, err := from.List(ctx, q.options)
			return listed, i.end(err)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			select {
			case <-i.synced:
			case <-ctx.Done():
			}
			if !c.frozenAt.IsZero() || s.forbidden.Load() || c.Client.Limiter.Wait(ctx) != nil {
				return nil, i.end(context.Canceled)
			}
			options.LabelSelector, options.FieldSelector = q.options.LabelSelector, q.options.FieldSelector
			events, err := from.Watch(ctx, options)
			s.forbidden.Store(apierrors.IsForbidden(err))
			return events, i.end(err)
		},
	}
	example := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
	shared := cache.NewSharedInformer(listsFirst{calls}, example, 0)
	// These fail only once it runs.
	_ = shared.SetTransform(withoutManagedFields)
	_ = shared.SetWatchErrorHandler(func(_ *cache.Reflector, err error) { i.stop(err) })
	if q.changed != nil {
		_, _ = shared.AddEventHandler(q.handler())
	}
	i.store, i.synced = shared.GetStore(), shared.HasSyncedChecker().Done()
	if q.journaled != nil && c.frozenAt.IsZero() {
		i.journal = newJournal(i, q.part, c.clock)
		registration, _ := shared.AddEventHandler(i.journal)
		i.synced = registration.HasSyncedChecker().Done()
	}
	c.background.Go(func() { shared.RunWithContext(i.running) })
	return i
}

// end stops the informer if there is an error.
func (i *informer) end(err error) error {
	if err != nil {
		i.stop(err)
	}
	return err
}

// listsFirst opts out of streamed lists, which a role without the right to watch could not make.
type listsFirst struct{ *cache.ListWatch }

func (listsFirst) IsWatchListSemanticsUnSupported() bool { return true }

func (q query[T]) handler() cache.ResourceEventHandler {
	tell := func(item any, wasListed bool) {
		if changed, ok := item.(T); ok && !wasListed {
			q.changed(changed)
		}
	}
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: tell, UpdateFunc: func(_, item any) { tell(item, false) }, DeleteFunc: func(item any) { tell(item, false) },
	}
}

func withoutManagedFields(item any) (any, error) {
	item.(metav1.Object).SetManagedFields(nil)
	return item, nil
}

func sorted[T object](store cache.Store) (items []T) {
	for _, item := range store.List() {
		items = append(items, item.(T))
	}
	slices.SortFunc(items, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return items
}
