package snapshot

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// listsAtOnce is low, since these may come in the middle of a large scale-in.
const listsAtOnce = 8

// A podList is one request, which serves all records of a workload.
type podList struct{ cluster, namespace, selector string }

// A Connector reaches a cluster by its name.
type Connector func(ctx context.Context, cluster string) (*kube.Client, error)

// MeasureDips fills in, where it can, how long the records' workloads were short.
// Their pods say when they became Ready.
func MeasureDips(ctx context.Context, connect Connector, records []history.Record) error {
	open := map[podList][]*history.Workload{}
	for _, r := range records {
		for i, w := range r.Workloads {
			if list := (podList{r.Cluster, w.Namespace, w.Selector}); w.IsOpen() {
				open[list] = append(open[list], &r.Workloads[i])
			}
		}
	}
	_, err := parallel.Map(slices.Collect(maps.Keys(open)), listsAtOnce, func(list podList) (struct{}, error) {
		pods, err := list.read(ctx, connect)
		for _, w := range open[list] {
			if err == nil {
				*w = w.Measured(readyTimes(*w, pods), time.Now())
			}
		}
		return struct{}{}, err
	})
	return err
}

func (list podList) read(ctx context.Context, connect Connector) ([]corev1.Pod, error) {
	client, err := connect(ctx, list.cluster)
	if err != nil {
		return nil, err
	}
	pods, err := client.Core.Pods(list.namespace).List(ctx, metav1.ListOptions{LabelSelector: list.selector})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

// readyTimes also counts a Job's pod that has taken over, and has finished since.
func readyTimes(w history.Workload, pods []corev1.Pod) (times []time.Time) {
	for i := range pods {
		pod := &pods[i]
		switch since, isReady := plan.ReadySince(pod); {
		case plan.WorkloadOf(pod).Name != w.Name || plan.WorkloadOf(pod).Kind != w.Kind:
		case isReady:
			times = append(times, since)
		case pod.Status.Phase == corev1.PodSucceeded && pod.DeletionTimestamp == nil && since.After(w.ShortFrom):
			times = append(times, pod.CreationTimestamp.Time)
		}
	}
	return times
}
