// Package timeline records what becomes of a drain's workloads, and draws that.
package timeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

// A Recorder watches the namespaces of the pods that are to move.
type Recorder struct {
	began    time.Time
	watchers []*watchtools.RetryWatcher
	running  parallel.Background

	mu      sync.Mutex
	history *history
	err     error
}

// Record takes the Ready pods that each of their workloads has now as the number that it should keep.
func Record(ctx context.Context, client typedcorev1.PodsGetter, moving []*corev1.Pod) (*Recorder, error) {
	r := &Recorder{history: newHistory(moving)}
	namespaces := sets.New[string]()
	for _, pod := range moving {
		namespaces.Insert(pod.Namespace)
	}
	for namespace := range namespaces {
		if err := r.open(ctx, client.Pods(namespace)); err != nil {
			r.stop()
			return nil, fmt.Errorf("watching the pods of %s: %w", namespace, err)
		}
	}
	r.began = time.Now()
	for _, watcher := range r.watchers {
		r.running.Go(func() { r.follow(watcher) })
	}
	return r, nil
}

func (r *Recorder) open(ctx context.Context, pods typedcorev1.PodInterface) error {
	list, err := pods.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range list.Items {
		r.history.find(&list.Items[i])
	}
	// A drain that is interrupted still settles its pods, which belongs in the picture.
	watcher, err := watchtools.NewRetryWatcherWithContext(context.WithoutCancel(ctx), list.ResourceVersion,
		&cache.ListWatch{WatchFuncWithContext: pods.Watch})
	if err == nil {
		r.watchers = append(r.watchers, watcher)
	}
	return err
}

func (r *Recorder) follow(watcher *watchtools.RetryWatcher) {
	for event := range watcher.ResultChan() {
		r.mu.Lock()
		if pod, ok := event.Object.(*corev1.Pod); ok {
			r.history.see(pod, event.Type == watch.Deleted, time.Since(r.began))
		} else {
			r.err = errors.New("the timeline is incomplete, since its watch of the pods broke off")
		}
		r.mu.Unlock()
	}
}

func (r *Recorder) stop() {
	for _, watcher := range r.watchers {
		watcher.Stop()
	}
	r.running.Wait()
}

// Stop returns what was seen, together with an error if that is not all.
func (r *Recorder) Stop() (Timeline, error) {
	r.stop()
	return r.history.until(time.Since(r.began)), r.err
}
