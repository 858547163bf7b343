package evacuate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sourcegraph/conc/iter"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// A Plan is what a drain would do if nothing changed meanwhile, and if every replacement found room.
type Plan struct {
	Pods []Planned
	Dips []Dip
}

// Planned is one pod's decision.
type Planned struct {
	Decision
	Node string
	Pod  types.NamespacedName
	UID  types.UID
	// Object is shared, and must not be changed.
	Object *corev1.Pod
}

// A Dip is a workload that will be short of pods. It is part of drain's JSON.
type Dip struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Evicted is how many of its Ready pods stop before they are replaced, and AtOnce how many of those its budget lets go together.
	Ready   int `json:"ready"`
	Evicted int `json:"evicted"`
	AtOnce  int `json:"atOnce"`
}

// Plan reads the pods of the orders' nodes, and writes nothing.
func (e *Evacuator) Plan(ctx context.Context, orders []Order) (Plan, error) {
	turns, err := e.lookAtAll(ctx, orders)
	if err != nil {
		return Plan{}, err
	}
	var nodes map[string]*corev1.Node
	if slices.ContainsFunc(turns, func(t *turn) bool { return hasPlacementRules(t.pod) && t.decide(t.pod).Action == Surge }) {
		nodes, err = e.listNodes(ctx)
	}
	return planOf(turns, nodes), err
}

func (e *Evacuator) lookAtAll(ctx context.Context, orders []Order) ([]*turn, error) {
	began, draining := time.Now(), drainingNodes{}
	for _, order := range orders {
		draining[order.Node] = labels.Everything()
	}
	// All are listed before the first survey, whose scope would otherwise grow with each.
	lists, err := iter.Mapper[Order, []*corev1.Pod]{MaxGoroutines: podsAtOnce}.MapErr(orders, func(order *Order) ([]*corev1.Pod, error) {
		return e.podsOn(ctx, order.Node)
	})
	if err != nil {
		return nil, err
	}
	found := make([][]*turn, len(orders))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(podsAtOnce)
	for i, order := range orders {
		order.Cordoned, order.Began = began, began
		// With no notice every pod is surveyed, so that one whose time is up is counted with its workload.
		unhurried := order
		unhurried.Notices = nil
		group.Go(func() error {
			for _, pod := range lists[i] {
				t := &turn{}
				t.view, t.pod = e.look(ctx, unhurried, pod, began)
				switch t.Order, t.draining = order, draining; {
				case t.unknown == nil:
					found[i] = append(found[i], t)
				case !errors.Is(t.unknown, errMoved):
					return fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, t.unknown)
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return slices.Concat(found...), err
}

func planOf(turns []*turn, nodes map[string]*corev1.Node) Plan {
	var plan Plan
	dips, foreseen := map[types.UID]int{}, foresee(turns, nodes)
	for _, t := range turns {
		decision, w := t.predict(t.pod, foreseen[t.pod.UID]), t.workloads[t.pod.UID]
		decision.Reason = printable.Text(decision.Reason)
		plan.Pods = append(plan.Pods, Planned{decision, t.Node, types.NamespacedName{Namespace: t.pod.Namespace, Name: t.pod.Name}, t.pod.UID, t.pod})
		if decision.Action != Evict && decision.Action != Force || !isReady(t.pod) || isDaemon(t.pod) {
			continue
		}
		if _, known := dips[w.uid]; !known {
			dips[w.uid] = len(plan.Dips)
			plan.Dips = append(plan.Dips, Dip{Namespace: t.pod.Namespace, Kind: w.kind, Name: w.name, Ready: len(matching(w.pods, isReady))})
		}
		dip := &plan.Dips[dips[w.uid]]
		dip.Evicted++
		if decision.Action == Force || dip.AtOnce < t.evictableAtOnce(t.pod) {
			dip.AtOnce++
		}
	}
	slices.SortFunc(plan.Dips, func(a, b Dip) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	return plan
}
