package witness

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// Nodes sees every change to some nodes.
type Nodes struct {
	watcher *watchtools.RetryWatcher

	mu     sync.Mutex
	open   map[string]bool
	report NodeReport
}

// A NodeReport is what happened since the watch started.
type NodeReport struct {
	// Most is the most nodes that there were at once, and FewestOpen the fewest that were Ready and uncordoned.
	Most, FewestOpen int
	// Missed is whether the watch has lost events.
	Missed bool
}

// WatchNodes follows those that a label selector picks.
func WatchNodes(ctx context.Context, client typedcorev1.NodeInterface, selector string) (*Nodes, error) {
	list, err := client.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			return client.Watch(ctx, options)
		},
	})
	if err != nil {
		return nil, err
	}
	n := &Nodes{watcher: watcher, open: map[string]bool{}, report: NodeReport{FewestOpen: len(list.Items)}}
	for i, node := range list.Items {
		n.open[node.Name] = isOpen(&list.Items[i])
	}
	n.count()
	go n.follow()
	return n, nil
}

// Stop ends the watch.
func (n *Nodes) Stop() { n.watcher.Stop() }

// Report says what has been seen so far.
func (n *Nodes) Report() NodeReport {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.report
}

func (n *Nodes) follow() {
	for event := range n.watcher.ResultChan() {
		n.mu.Lock()
		switch node, ok := event.Object.(*corev1.Node); {
		case !ok:
			n.report.Missed = true
		case event.Type == watch.Deleted:
			delete(n.open, node.Name)
		default:
			n.open[node.Name] = isOpen(node)
		}
		n.count()
		n.mu.Unlock()
	}
}

func (n *Nodes) count() {
	open := 0
	for _, isOpen := range n.open {
		if isOpen {
			open++
		}
	}
	n.report.Most, n.report.FewestOpen = max(n.report.Most, len(n.open)), min(n.report.FewestOpen, open)
}

func isOpen(node *corev1.Node) bool {
	return !node.Spec.Unschedulable && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
