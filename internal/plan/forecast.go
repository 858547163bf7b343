package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// A Forecast is what a drain would do if nothing changed meanwhile, and if every replacement found room.
type Forecast struct {
	Pods []Planned
	Dips []Dip
}

// Planned is a pod's first step, and what will have become of the pod in the end.
type Planned struct {
	Step
	Decision Decision
	planner  planner
}

// A Dip is a workload that will be short of pods. It is part of drain's JSON.
type Dip struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Evicted of its Ready pods stop before they are replaced, and its PodDisruptionBudget lets AtOnce go together.
	Ready   int `json:"ready"`
	Evicted int `json:"evicted"`
	AtOnce  int `json:"atOnce"`
}

// Foresee is for drains that all begin now. It takes a snapshot for each order, and fails if one is incomplete.
func Foresee(snapshots []Snapshot, orders []Order, now time.Time) (Forecast, error) {
	var f Forecast
	draining := map[string]mark.Drain{}
	for i, order := range orders {
		if i == 0 {
			maps.Copy(draining, snapshots[i].Draining)
		}
		draining[order.Node] = mark.Drain{Moves: order.PodSelector}
	}
	for i, order := range orders {
		s := snapshots[i]
		s.Draining, order.Cordoned, order.Began = draining, now, now
		for _, step := range Next(s, order, now) {
			if p, _ := s.plannerFor(step.Pod, order, now); p.Err == nil {
				f.Pods = append(f.Pods, Planned{Step: step, planner: p})
			} else if !errors.Is(p.Err, ErrChanged) {
				return Forecast{}, fmt.Errorf("pod %s: %w", Name(step.Pod), p.Err)
			}
		}
	}
	obstacles := foreseeObstacles(f.Pods)
	for i, planned := range f.Pods {
		decision := planned.planner.foresee(planned.Step, obstacles[planned.Pod.UID])
		f.Pods[i].Decision = Decision{decision.Action, printable.Text(decision.Reason)}
	}
	f.Dips = dipsOf(f.Pods)
	return f, nil
}

// foresee is a pod's decision, as the clock, its PodDisruptionBudget and its replacement's obstacle change that.
func (p planner) foresee(first Step, obstacle obstacle) Decision {
	pod, decision := first.Pod, p.decide(first.Pod)
	var whenForced string
	if p.machineGoes() {
		whenForced = "; it is stopped by " + p.ForcedAt(pod).UTC().Format(time.RFC3339) + " regardless"
	}
	switch {
	case p.machineGoes() && !p.Dead && isActive(pod) && StopsWithMachine(pod, p.now):
		return Decision{ToEvict, daemonReason}
	case decision.Action == ToLeave, isTerminating(pod):
		return decision
	case first.Forced:
		return Decision{ToForce, first.Reason}
	case p.Paused:
		return Decision{ToAwait, pausedReason}
	case obstacle.remedy == eviction, p.awaitsNodeDeletion(obstacle):
		decision = Decision{ToEvict, obstacle.reason()}
	case obstacle.rule != "" && obstacle.remedy != anotherNodeOrEviction:
		return Decision{ToBlock, obstacle.reason() + whenForced}
	case decision.Action != ToAwait && decision.Action != ToBlock:
	case p.machineGoes() && p.canSurge(pod):
		return Decision{decision.Action, decision.Reason + whenForced + ", with its replacement started first"}
	default:
		return Decision{decision.Action, decision.Reason + whenForced}
	}
	if caveat := p.caveat(pod, decision.Action); caveat != "" {
		decision.Reason += "; but " + caveat + whenForced
	}
	return decision
}

func dipsOf(pods []Planned) []Dip {
	dips := map[types.UID]Dip{}
	for _, planned := range pods {
		pod := planned.Pod
		action := planned.Decision.Action
		w := planned.planner.workloadOf(pod).whole()
		if action != ToEvict && action != ToForce || !isReady(pod) || IsDaemon(pod) {
			continue
		}
		dip := cmp.Or(dips[planned.Workload], Dip{pod.Namespace, w.kind(), w.Owner().Name, count(w.pods, isReady), 0, 0})
		dip.Evicted++
		if action == ToForce || dip.AtOnce < planned.planner.evictableAtOnce(pod) {
			dip.AtOnce++
		}
		dips[planned.Workload] = dip
	}
	return slices.SortedFunc(maps.Values(dips), func(a, b Dip) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// evictableAtOnce is how many of the workload's pods may be down together.
func (p planner) evictableAtOnce(pod *corev1.Pod) int {
	most := len(p.workloadOf(pod).pods)
	if p.keepsOneReady(pod) {
		most = count(p.workloadOf(pod).pods, isReady) - 1
	}
	for _, b := range p.pdbsOf(pod) {
		most = min(most, b.spare())
	}
	return max(1, most)
}

// foreseeObstacles plays each workload's surges through in the order of their turns.
func foreseeObstacles(pods []Planned) map[types.UID]obstacle {
	surging := slices.DeleteFunc(slices.Clone(pods), func(p Planned) bool {
		return !HasPlacementRules(p.Pod) || IsReleased(p.Pod) || p.planner.decide(p.Pod).Action != ToSurge
	})
	slices.SortFunc(surging, func(a, b Planned) int { return byUID(a.Pod, b.Pod) })
	layouts, obstacles := map[types.UID]layout{}, map[types.UID]obstacle{}
	for _, p := range surging {
		if _, begun := layouts[p.Workload]; !begun {
			layouts[p.Workload] = p.planner.layout()
		}
		layouts[p.Workload], obstacles[p.Pod.UID] = layouts[p.Workload].afterSurge(p.Pod, p.planner.needsHash(p.Pod))
	}
	return obstacles
}

func (l layout) afterSurge(pod *corev1.Pod, keepsHash bool) (layout, obstacle) {
	released, replacement := pod, pod.DeepCopy()
	if !keepsHash {
		released = withoutHash(pod)
	}
	after := l.without(func(other *corev1.Pod) bool { return other.UID == pod.UID })
	during := after
	during.pods = append(slices.Clone(after.pods), released)
	obstacle := during.obstacle(replacement, []*corev1.Pod{released})
	places := during.places(replacement)
	switch {
	case obstacle.remedy == eviction:
		places = after.places(replacement)
	case len(places) == 0:
		return l, obstacle
	}
	if len(places) > 0 {
		// The scheduler prefers the node with the fewest siblings.
		siblings := map[string]int{}
		for _, other := range withHash(after.pods, HashOf(pod)) {
			siblings[other.Spec.NodeName]++
		}
		replacement.UID = "replacement of " + pod.UID
		replacement.Spec.NodeName = slices.MinFunc(places, func(a, b string) int { return siblings[a] - siblings[b] })
		after.pods = append(after.pods, replacement)
	}
	return after, obstacle
}
