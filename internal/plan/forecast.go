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
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

const noRoomReason = "no other node has room for its replacement"

// A Forecast is what a drain would do if nothing changed meanwhile. Until it is Given a Capacity, that has no limit.
type Forecast struct {
	Pods []Planned
	Dips []Dip
}

// Planned is a pod's first step, and what will have become of the pod in the end.
type Planned struct {
	Step
	Decision Decision
	planner  planner
	prospect
}

// NeedsRoom is whether the drain makes a controller start the pod again elsewhere.
func (p Planned) NeedsRoom() bool { return p.planner.NeedsRoom(p.Pod) }

// A Capacity is what a drain does not read, since it finds out by trying.
type Capacity struct {
	Quotas []corev1.ResourceQuota
	// NoRoom names the pods whose replacements fit on no node.
	NoRoom sets.Set[string]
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
	prospects := foreseePlaces(f.Pods)
	for i, planned := range f.Pods {
		f.Pods[i].prospect = prospects[planned.Pod.UID]
	}
	return f.Given(Capacity{}), nil
}

// Given is the forecast within those limits.
func (f Forecast) Given(c Capacity) Forecast {
	isToBeReleased := func(p Planned) bool { return !IsReleased(p.Pod) && p.planner.decide(p.Pod).Action == ToSurge }
	surging := map[types.UID]*corev1.Pod{}
	for _, planned := range f.Pods {
		if len(c.Quotas) > 0 && isToBeReleased(planned) {
			surging[planned.Workload] = planned.Pod
		}
	}
	refusing := refusingQuotas(c.Quotas, surging)
	f.Pods = slices.Clone(f.Pods)
	for i := range f.Pods {
		planned := &f.Pods[i]
		if quota := refusing[planned.Workload]; quota != "" && isToBeReleased(*planned) {
			planned.obstacle = obstacle{isQuota: true, quota: quota, remedy: eviction}
		}
		planned.lacksRoom = c.NoRoom.Has(Name(planned.Pod))
		decision := planned.planner.foresee(planned.Step, planned.prospect)
		planned.Decision = Decision{decision.Action, printable.Text(decision.Reason)}
	}
	f.Dips = dipsOf(f.Pods)
	return f
}

// foresee is a pod's decision, as the clock, its PodDisruptionBudget and its replacement's obstacle change that.
func (p planner) foresee(first Step, ahead prospect) Decision {
	pod, decision := first.Pod, p.decide(first.Pod)
	var obstacle obstacle
	if decision.Action == ToSurge {
		obstacle = ahead.obstacle
	}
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
	case obstacle.rule != "":
		return Decision{ToBlock, obstacle.reason() + whenForced}
	case ahead.lacksRoom && decision.Action == ToSurge && !p.EvictAfterTimeout:
		return Decision{ToBlock, noRoomReason + ", unless one is added"}
	case ahead.lacksRoom && decision.Action == ToSurge:
		decision = Decision{ToEvict, noRoomReason + ", so it is evicted after the surge timeout, unless one is added"}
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
