// Package witness watches a namespace's pods and EndpointSlices, and reports what their users would have noticed.
// It shares no code with the drainer, and knows a workload only by its pods' "app" label, or an annotation.
package witness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	typeddiscoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// A Witness sees every change in the order in which it was stored, so no gap is too short for it.
type Witness struct {
	client   typedcorev1.PodInterface
	slices   typeddiscoveryv1.EndpointSliceInterface
	watchers []*watchtools.RetryWatcher

	mu        sync.Mutex
	ledger    *ledger
	endpoints *endpoints
	err       error
}

// Start takes each workload's Ready pods of this moment, and each Service's endpoints, as the number to keep.
func Start(
	ctx context.Context, client typedcorev1.PodInterface, slices typeddiscoveryv1.EndpointSliceInterface,
) (*Witness, error) {
	pods, podsErr := client.List(ctx, metav1.ListOptions{})
	sliced, slicesErr := slices.List(ctx, metav1.ListOptions{})
	if err := errors.Join(podsErr, slicesErr); err != nil {
		return nil, err
	}
	w := &Witness{client: client, slices: slices, ledger: newLedger(pods.Items), endpoints: newEndpoints(sliced.Items)}
	err := errors.Join(w.watch(ctx, pods.ResourceVersion, client.Watch),
		w.watch(ctx, sliced.ResourceVersion, slices.Watch))
	if err != nil {
		w.Stop()
		return nil, err
	}
	return w, nil
}

func (w *Witness) watch(ctx context.Context, since string, from cache.WatchFuncWithContext) error {
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, since, &cache.ListWatch{WatchFuncWithContext: from})
	if err == nil {
		w.watchers = append(w.watchers, watcher)
		go w.follow(watcher)
	}
	return err
}

// Stop ends the watches.
func (w *Witness) Stop() {
	for _, watcher := range w.watchers {
		watcher.Stop()
	}
}

func (w *Witness) follow(watcher watch.Interface) {
	for event := range watcher.ResultChan() {
		w.mu.Lock()
		switch object := event.Object.(type) {
		case *corev1.Pod:
			w.ledger.record(object, event.Type == watch.Deleted, time.Now())
		case *discoveryv1.EndpointSlice:
			w.endpoints.record(object, event.Type == watch.Deleted, time.Now())
		default:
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
		if pod := &list.Items[i]; pod.Status.Phase == corev1.PodRunning && !IsDaemon(pod) && !hasHadItsGrace(pod) {
			w.ledger.killed = append(w.ledger.killed, pod.Name)
		}
	}
}

// hasHadItsGrace is whether a kubelet would have ended the pod by now. kwok begins a stop anew if the pod changes.
func hasHadItsGrace(pod *corev1.Pod) bool {
	// The timestamp is rounded down to the second.
	return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > time.Second
}

// Report waits until the watch has caught up with the present, and says what it has seen.
func (w *Witness) Report(ctx context.Context) (Report, error) {
	list, podsErr := w.client.List(ctx, metav1.ListOptions{})
	sliced, slicesErr := w.slices.List(ctx, metav1.ListOptions{})
	if err := errors.Join(podsErr, slicesErr); err != nil {
		return Report{}, err
	}
	var report Report
	err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		report = w.ledger.report(time.Now())
		report.EndpointDips, report.FewestEndpoints = w.endpoints.dips.until(time.Now()), maps.Clone(w.endpoints.fewest)
		report.LastRouted = maps.Clone(w.endpoints.lastRouted)
		return w.caughtUp(list) && w.endpoints.hasSeen(sliced.Items), w.err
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
