package drain

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// Outline has the first steps that drains of the orders' nodes would take. It reads no more than they would.
func Outline(ctx context.Context, cache *snapshot.Cache, orders []plan.Order, now time.Time) ([]plan.Step, error) {
	snapshots, err := readAll(ctx, cache, orders)
	if err != nil {
		return nil, err
	}
	return plan.Begin(snapshots, orders, now)
}

// Forecast also reads the rest of the cluster, and plays the drains to their end. Neither writes anything.
func Forecast(ctx context.Context, cache *snapshot.Cache, orders []plan.Order, now time.Time) (plan.Forecast, error) {
	steps, err := Outline(ctx, cache, orders, now)
	var nodes []string
	var moving []*corev1.Pod
	for _, order := range orders {
		nodes = append(nodes, order.Node)
	}
	for _, step := range steps {
		if step.NeedsRoom() {
			moving = append(moving, step.Pod)
		}
	}
	var around plan.Surroundings
	if len(moving) > 0 {
		around, err = cache.Surroundings(ctx, nodes, moving)
	}
	if err != nil {
		return plan.Forecast{}, err
	}
	return plan.Foresee(steps, orders, around, now), nil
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
