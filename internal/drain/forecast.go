package drain

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// Outline says what drains of the orders' nodes would do if every pod had a place. It reads no more than they would.
func Outline(ctx context.Context, cache *snapshot.Cache, orders []plan.Order, now time.Time) (plan.Forecast, error) {
	snapshots, err := readAll(ctx, cache, orders)
	if err != nil {
		return plan.Forecast{}, err
	}
	return plan.Foresee(snapshots, orders, plan.Surroundings{}, now)
}

// Forecast also reads the rest of the cluster, to say where the pods would go. Neither writes anything.
func Forecast(ctx context.Context, cache *snapshot.Cache, orders []plan.Order, now time.Time) (plan.Forecast, error) {
	snapshots, err := readAll(ctx, cache, orders)
	if err != nil {
		return plan.Forecast{}, err
	}
	var nodes []string
	var moving []*corev1.Pod
	for i, order := range orders {
		staysPut := func(pod *corev1.Pod) bool { return !order.NeedsRoom(pod) }
		nodes = append(nodes, order.Node)
		moving = append(moving, slices.DeleteFunc(slices.Clone(snapshots[i].Pods), staysPut)...)
	}
	var around plan.Surroundings
	if len(moving) > 0 {
		if around, err = cache.Surroundings(ctx, nodes, moving); err != nil {
			return plan.Forecast{}, err
		}
	}
	return plan.Foresee(snapshots, orders, around, now)
}

// readAll lists the pods of all nodes first, so that each namespace is read once.
func readAll(ctx context.Context, cache *snapshot.Cache, orders []plan.Order) ([]plan.Snapshot, error) {
	pods := func(order plan.Order) ([]*corev1.Pod, error) { return cache.Pods(ctx, order.Node) }
	if _, err := parallel.Map(orders, podsAtOnce, pods); err != nil {
		return nil, err
	}
	return parallel.Map(orders, podsAtOnce, func(order plan.Order) (plan.Snapshot, error) {
		listed, err := pods(order)
		return cache.Read(ctx, order, listed), err
	})
}
