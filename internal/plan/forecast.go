package plan

import (
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// A Forecast is what a drain would do if nothing changed meanwhile.
type Forecast struct {
	Pods []Planned
	Dips []Dip
	// Room is zero without Surroundings. Unread names the kinds that it had to do without.
	Room   Room
	Unread []string
	// cluster is as the drain would leave it, or nil.
	cluster *placement.Cluster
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

// Foresee is for drains that all begin now. It takes a snapshot for each order, and fails if one is incomplete.
func Foresee(snapshots []Snapshot, orders []Order, around Surroundings, now time.Time) (Forecast, error) {
	var f Forecast
	var nodes []string
	draining := map[string]mark.Drain{}
	for i, order := range orders {
		if i == 0 {
			maps.Copy(draining, snapshots[i].Draining)
		}
		draining[order.Node], nodes = mark.Drain{Moves: order.PodSelector}, append(nodes, order.Node)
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
	if around.Cluster != nil {
		f.foreseePlaces(around, nodes)
		f.Unread = around.Cluster.Unread
	}
	f.foreseeQuotas(around.Quotas)
	for i := range f.Pods {
		planned := &f.Pods[i]
		decision := planned.planner.foresee(planned.Step, planned.prospect)
		planned.Decision = Decision{decision.Action, printable.Text(decision.Reason)}
	}
	f.Dips = dipsOf(f.Pods, around.Cluster)
	return f, nil
}

func (f *Forecast) foreseeQuotas(quotas []corev1.ResourceQuota) {
	if len(quotas) == 0 {
		return
	}
	isToBeReleased := func(p Planned) bool { return !IsReleased(p.Pod) && p.planner.decide(p.Pod).Action == ToSurge }
	surging := map[types.UID]*corev1.Pod{}
	for _, planned := range f.Pods {
		if isToBeReleased(planned) {
			surging[planned.Workload] = planned.Pod
		}
	}
	refusing := refusingQuotas(quotas, surging)
	for i, planned := range f.Pods {
		if quota := refusing[planned.Workload]; quota != "" && isToBeReleased(planned) {
			f.Pods[i].obstacle = quotaObstacle(quota)
		}
	}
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
	case obstacle.Remedy == placement.Eviction, p.awaitsNodeDeletion(obstacle):
		decision = Decision{ToEvict, obstacle.reason()}
	case obstacle.IsLackOfRoom() && !p.EvictAfterTimeout:
		return Decision{ToBlock, noRoomReason + ", unless one is added"}
	case obstacle.IsLackOfRoom():
		decision = Decision{ToEvict, noRoomReason + ", so it is evicted after the surge timeout, unless one is added"}
	case obstacle.Filter != 0:
		return Decision{ToBlock, obstacle.reason() + whenForced}
	case decision.Action == ToEvict && ahead.hasNoPlace && !p.isPinned(pod):
		decision.Reason += "; but " + ahead.obstacle.reason()
	case decision.Action != ToAwait && decision.Action != ToBlock:
	case p.machineGoes() && p.canSurge(pod):
		return Decision{decision.Action, decision.Reason + whenForced + ", with its replacement started first"}
	default:
		return Decision{decision.Action, decision.Reason + whenForced}
	}
	if preempts := ahead.whyPreempts(); preempts != "" {
		decision.Reason += "; " + preempts
	}
	if caveat := p.caveat(pod, decision.Action); caveat != "" {
		decision.Reason += "; but " + caveat + whenForced
	}
	return decision
}
