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

// Forecast says what drains of the orders' nodes would do, and writes nothing.
func Forecast(ctx context.Context, cache *snapshot.Cache, orders []plan.Order, now time.Time) (plan.Forecast, error) {
	pods := func(order plan.Order) ([]*corev1.Pod, error) { return cache.Pods(ctx, order.Node) }
	if _, err := parallel.Map(orders, podsAtOnce, pods); err != nil {
		return plan.Forecast{}, err
	}
	snapshots, err := parallel.Map(orders, podsAtOnce, func(order plan.Order) (plan.Snapshot, error) {
		listed, err := pods(order)
		s := cache.Read(ctx, order, listed)
		needsNodes := func(pod *corev1.Pod) bool { return order.Moves(pod) && plan.HasPlacementRules(pod) }
		if err == nil && slices.ContainsFunc(listed, needsNodes) {
			s.Nodes, err = cache.Nodes(ctx, now)
		}
		return s, err
	})
	if err != nil {
		return plan.Forecast{}, err
	}
	return plan.Foresee(snapshots, orders, now)
}
