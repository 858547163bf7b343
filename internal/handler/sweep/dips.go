package sweep

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// listsAtOnce is low, since these may come in the middle of a large scale-in.
const listsAtOnce = 8

// A podList is one request, which serves all records of a workload.
type podList struct{ cluster, namespace, selector string }

// measureDips fills in, where it can, how long the records' workloads were short.
// Their pods say when they became Ready.
func (h *Handler) measureDips(ctx context.Context, records []history.Record) {
	ctx, cancel := context.WithTimeout(ctx, errandTimeout)
	defer cancel()
	open := map[podList][]*history.Workload{}
	for _, r := range records {
		for i, w := range r.Workloads {
			if list := (podList{r.Cluster, w.Namespace, w.Selector}); w.IsOpen() {
				open[list] = append(open[list], &r.Workloads[i])
			}
		}
	}
	_, err := parallel.Map(slices.Collect(maps.Keys(open)), listsAtOnce, func(list podList) (struct{}, error) {
		pods, err := h.podsOf(ctx, list)
		for _, w := range open[list] {
			if err == nil {
				*w = w.Measured(readyTimes(*w, pods), time.Now())
			}
		}
		return struct{}{}, err
	})
	if err != nil {
		h.Log.Warn("could not measure a dip", "error", err)
	}
}

func (h *Handler) podsOf(ctx context.Context, list podList) ([]corev1.Pod, error) {
	if !h.Config.HasCluster(list.cluster) {
		return nil, errors.New("its cluster is not configured")
	}
	client, err := h.Clusters.Get(ctx, list.cluster)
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
