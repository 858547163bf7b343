// Package witness watches a namespace's pods and reports what their users would have noticed.
// It shares no code with the drainer, and knows a workload only by its pods' "app" label, or an annotation.
package witness

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// A Witness sees every change in the order in which it was stored, so no gap is too short for it.
type Witness struct {
	client  typedcorev1.PodInterface
	watcher *watchtools.RetryWatcher

	mu     sync.Mutex
	ledger *ledger
	err    error
}

// Start takes each workload's Ready pods of this moment as the number that it should keep.
func Start(ctx context.Context, client typedcorev1.PodInterface) (*Witness, error) {
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion,
		&cache.ListWatch{WatchFuncWithContext: client.Watch})
	if err != nil {
		return nil, err
	}
	w := &Witness{client: client, watcher: watcher, ledger: newLedger(list.Items)}
	go w.follow()
	return w, nil
}

// Stop ends the watch.
func (w *Witness) Stop() { w.watcher.Stop() }

func (w *Witness) follow() {
	for event := range w.watcher.ResultChan() {
		w.mu.Lock()
		if pod, ok := event.Object.(*corev1.Pod); ok {
			w.ledger.record(pod, event.Type == watch.Deleted, time.Now())
		} else {
			w.err = fmt.Errorf("the witness has missed events: %v", event.Object)
		}
		w.mu.Unlock()
	}
	w.fail(errors.New("the witness has stopped watching"))
}

func (w *Witness) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = errors.Join(w.err, err)
}

// MachineGone notes the pods that were still running on a node. Call it before they are removed.
func (w *Witness) MachineGone(ctx context.Context, node string) {
	list, err := w.client.List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		w.fail(err)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range list.Items {
		if pod := &list.Items[i]; pod.Status.Phase == corev1.PodRunning && !IsDaemon(pod) {
			w.ledger.killed = append(w.ledger.killed, pod.Name)
		}
	}
}

// Report waits until the watch has caught up with the present, and says what it has seen.
func (w *Witness) Report(ctx context.Context) (Report, error) {
	list, err := w.client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return Report{}, err
	}
	var report Report
	err = wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		report = w.ledger.report(time.Now())
		return w.caughtUp(list), w.err
	})
	return report, err
}

// AwaitMoved waits until the nodes have no pod, and no workload is short of any. It makes no request.
func (w *Witness) AwaitMoved(ctx context.Context, nodes []string) error {
	leaving := sets.New(nodes...)
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, pod := range w.ledger.present {
			if leaving.Has(pod.Spec.NodeName) {
				return false, w.err
			}
		}
		return len(w.ledger.dips.open) == 0, w.err
	})
}

func (w *Witness) caughtUp(list *corev1.PodList) bool {
	listed := map[types.UID]bool{}
	for _, pod := range list.Items {
		listed[pod.UID] = true
		if seen := w.ledger.seen[pod.UID]; seen == nil || revision(seen.ResourceVersion) < revision(pod.ResourceVersion) {
			return false
		}
	}
	for uid, pod := range w.ledger.present {
		if !listed[uid] && revision(pod.ResourceVersion) <= revision(list.ResourceVersion) {
			return false
		}
	}
	return true
}

// revision relies on the lab's etcd, whose resource versions are numbers that only grow.
func revision(resourceVersion string) int {
	n, _ := strconv.Atoi(resourceVersion)
	return n
}
