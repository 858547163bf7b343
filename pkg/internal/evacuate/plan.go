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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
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
	// Evicted is how many of its Ready pods stop before they are replaced.
	Ready   int `json:"ready"`
	Evicted int `json:"evicted"`
}

// Plan reads the nodes' pods, and writes nothing.
func (e *Evacuator) Plan(ctx context.Context, nodes []string, policy Policy) (Plan, error) {
	began := time.Now()
	draining := sets.New(nodes...)
	// All are listed before the first survey, whose scope would otherwise grow with each.
	lists, err := iter.Mapper[string, []*corev1.Pod]{MaxGoroutines: podsAtOnce}.MapErr(nodes, func(node *string) ([]*corev1.Pod, error) { return e.podsOn(ctx, *node) })
	if err != nil {
		return Plan{}, err
	}
	found := make([][]*turn, len(nodes))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(podsAtOnce)
	for i, node := range nodes {
		group.Go(func() error {
			for _, pod := range lists[i] {
				t := &turn{}
				t.view, t.pod = e.look(ctx, Order{Policy: policy, Node: node, Cordoned: began, Began: began}, pod, began)
				switch t.draining = draining; {
				case t.unknown == nil:
					found[i] = append(found[i], t)
				case !errors.Is(t.unknown, errMoved):
					return fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, t.unknown)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return Plan{}, err
	}
	return planOf(slices.Concat(found...)), nil
}

func planOf(turns []*turn) Plan {
	var plan Plan
	dips := map[types.UID]int{}
	for _, t := range turns {
		decision, w := t.decide(t.pod), t.workloads[t.pod.UID]
		if caveat := t.caveat(t.pod, decision.Action); caveat != "" {
			decision.Reason += "; but " + caveat
		}
		plan.Pods = append(plan.Pods, Planned{decision, t.Node, types.NamespacedName{Namespace: t.pod.Namespace, Name: t.pod.Name}, t.pod.UID, t.pod})
		if decision.Action != Evict || !isReady(t.pod) {
			continue
		}
		if _, known := dips[w.uid]; !known {
			dips[w.uid] = len(plan.Dips)
			plan.Dips = append(plan.Dips, Dip{Namespace: t.pod.Namespace, Kind: w.kind, Name: w.name, Ready: len(matching(w.pods, isReady))})
		}
		plan.Dips[dips[w.uid]].Evicted++
	}
	slices.SortFunc(plan.Dips, func(a, b Dip) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	return plan
}

// caveat says how the pod's budgets stand in the way of its action, if they do.
func (v view) caveat(pod *corev1.Pod, action Action) string {
	if action != Surge && action != Evict {
		return ""
	}
	if never := v.whyNeverEvicted(pod); never != "" {
		return never
	}
	for _, b := range v.budgetsOf(pod) {
		if spare := v.spare(b); isReady(pod) && (spare < 0 || spare == 0 && action == Evict) {
			return fmt.Sprintf("budget %s would not let it go now", b.name)
		}
	}
	return ""
}
