package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// Surroundings are what a drain does not read, since it finds out by trying. The zero value has room for everything.
type Surroundings struct {
	Cluster *placement.Cluster
	// Rivals are the pods of other leaving nodes, which get room first.
	Rivals []*corev1.Pod
	// Quotas are by namespace.
	Quotas map[string][]corev1.ResourceQuota
}

// A Forecast is what drains would do if nothing else changed meanwhile: the planner's steps, played on a model.
type Forecast struct {
	Pods []Planned
	Dips []Dip
	// Room is zero without Surroundings. Unread names the kinds that it had to do without.
	Room   placement.Room
	Unread []string
	played *model
}

// Planned is a pod's first step, and what will have become of the pod in the end.
type Planned struct {
	Step
	Decision Decision
}

// A Dip is a workload that will be short of pods. It is part of drain's JSON.
type Dip struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Evicted of its Ready pods stop before they are replaced, and AtOnce of those are down together.
	Ready   int `json:"ready"`
	Evicted int `json:"evicted"`
	AtOnce  int `json:"atOnce"`
	// Preempted of them, on nodes that stay, make way for the replacements of others.
	Preempted int `json:"preempted,omitempty"`
}

// Begin has the first steps of drains that all begin now, unless their orders say otherwise.
// It takes a snapshot for each order, and fails if one is incomplete.
func Begin(snapshots []Snapshot, orders []Order, now time.Time) (steps []Step, _ error) {
	draining := map[string]mark.Drain{}
	for i, order := range orders {
		if i == 0 {
			maps.Copy(draining, snapshots[i].Draining)
		}
		draining[order.Node] = mark.Drain{Moves: order.PodSelector}
	}
	for i, order := range begun(orders, now) {
		s := snapshots[i]
		s.Draining = draining
		for _, step := range Next(s, order, now) {
			if err := step.by.Err; err == nil {
				steps = append(steps, step)
			} else if !errors.Is(err, ErrChanged) {
				return nil, fmt.Errorf("pod %s: %w", Name(step.Pod), err)
			}
		}
	}
	return steps, nil
}

func begun(orders []Order, now time.Time) []Order {
	orders = slices.Clone(orders)
	for i, o := range orders {
		orders[i].Cordoned, orders[i].TurnCame = cmp.Or(o.Cordoned, now), cmp.Or(o.TurnCame, now)
	}
	return orders
}

// Foresee goes on from what Begin has returned for the same orders and time.
func Foresee(steps []Step, orders []Order, around Surroundings, now time.Time) (f Forecast) {
	before := around.Cluster
	if before != nil {
		var nodes []string
		for _, order := range orders {
			nodes = append(nodes, order.Node)
		}
		around.Cluster, f.Unread = before.Clone(), before.Unread
		f.Room = around.Cluster.MakeWay(nodes, seekingPlaces(steps), around.Rivals)
	}
	f.played = newModel(steps, begun(orders, now), around, now).play()
	for _, step := range steps {
		decision := f.played.decisionOf(step)
		f.Pods = append(f.Pods, Planned{step, Decision{decision.Action, printable.Text(decision.Reason)}})
	}
	f.Dips = f.dips(before)
	return f
}

// seekingPlaces leaves out the released pods whose replacements have taken their room already.
func seekingPlaces(steps []Step) (replacements []*corev1.Pod) {
	waits := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }
	for _, s := range steps {
		if s.NeedsRoom() && (!IsReleased(s.Pod) || slices.ContainsFunc(s.by.workloadOf(s.Pod).owned, waits)) {
			replacements = append(replacements, s.replacement())
		}
	}
	return replacements
}

func (s Step) replacement() *corev1.Pod {
	return ReplacementOf(s.Pod, s.by.workloadOf(s.Pod).templateOf(s.Pod).Spec.NodeName)
}

// decisionOf puts a pod's fate into words.
func (m *model) decisionOf(first Step) Decision {
	p, f, decision := first.by, m.fates[first.Pod.UID], first.Decision()
	switch {
	case first.StopsWithMachine && p.machineGoes() && !p.Dead && isActive(first.Pod):
		return Decision{ToEvict, withMachineReason}
	case f == nil, decision.Action == ToLeave, decision.Action == ToRefuse:
		return decision
	case first.Forced:
		return Decision{ToForce, first.Reason}
	case p.Paused:
		return Decision{ToAwait, pausedReason}
	case f.end.Pod == nil || f.end.Forced:
		return m.whyKept(f, decision)
	case !f.end.Replaced && (f.wasReleased || decision.Action != ToEvict):
		decision = Decision{ToEvict, cmp.Or(f.fellBack, f.end.Reason)}
	case decision.Action == ToEvict && f.placed == nil && len(f.obstacles) > 0 && !p.isPinned(f.Pod):
		decision.Reason += "; but " + f.obstacles[0].reason()
	}
	if preempts := f.whyPreempts(); preempts != "" {
		decision.Reason += "; " + preempts
	}
	return decision
}

// whyKept is for a pod that runs until its time is up, or for good.
func (m *model) whyKept(f *fate, decision Decision) Decision {
	switch o := m.courses[f.Workload].obstacle(); {
	case decision.Action == ToAwait, decision.Action == ToBlock:
	case f.isRefused && f.kept.Stop != nil:
		if f.fellBack != "" {
			decision = Decision{ToEvict, f.fellBack}
		}
		decision.Reason += "; but " + cmp.Or(f.kept.Caveat, "its budget would not let it go")
	case o.IsLackOfRoom() && !f.by.isPinned(f.Pod):
		decision = Decision{ToBlock, noRoomReason + ", unless one is added"}
	default:
		decision = Decision{ToBlock, cmp.Or(o.reason(), f.kept.Reason)}
	}
	if f.end.Forced {
		decision.Reason += "; it is stopped by " + f.by.ForcedAt(f.Pod).UTC().Format(time.RFC3339) + " regardless"
	}
	if f.end.Forced && f.wasReleased && !f.isLoss {
		decision.Reason += ", with its replacement started first"
	}
	return decision
}

// obstacle is the first that kept one of the workload's successors off every node for good, or zero.
func (c *course) obstacle() obstacle {
	for _, f := range c.fates {
		if f.placed == nil && len(f.obstacles) > 0 {
			return f.obstacles[len(f.obstacles)-1]
		}
	}
	return obstacle{}
}

func asPod(r *placement.Resident) *corev1.Pod { return &corev1.Pod{ObjectMeta: r.ObjectMeta} }

// whyPreempts is empty unless the pod's replacement takes the place of others.
func (f *fate) whyPreempts() string {
	if len(f.preempts) == 0 {
		return ""
	}
	names := sets.New[string]()
	for _, victim := range f.preempts {
		names.Insert(WorkloadName(asPod(victim)))
	}
	return "its replacement has room only by preempting " + strings.Join(sets.List(names), " and ")
}

// dips count a pod that its budget holds too, which goes as soon as that allows. They take the cluster as it was.
func (f Forecast) dips(before *placement.Cluster) []Dip {
	byName := map[corev1.ObjectReference]*Dip{}
	dipOf := func(of corev1.ObjectReference, ready func() int) *Dip {
		if of.UID = ""; byName[of] == nil {
			byName[of] = &Dip{Namespace: of.Namespace, Kind: of.Kind, Name: of.Name, Ready: ready()}
		}
		return byName[of]
	}
	for _, planned := range f.Pods {
		fate := f.played.fates[planned.Pod.UID]
		if fate == nil {
			continue
		}
		c := f.played.courses[planned.Workload]
		if fate.isLoss || fate.end.Pod == nil && planned.Decision.Action == ToEvict && isReady(planned.Pod) {
			dip := dipOf(c.Workload, func() int { return c.Usual })
			dip.Evicted++
			dip.AtOnce = min(dip.Evicted, max(1, c.Usual-c.lowest))
		}
		for _, victim := range fate.preempts {
			if victim.Ready {
				dipOf(WorkloadOf(asPod(victim)), func() int { return readyOf(victim, before) }).Preempted++
			}
		}
	}
	var dips []Dip
	for _, dip := range byName {
		dips = append(dips, *dip)
	}
	return slices.SortedFunc(slices.Values(dips), func(a, b Dip) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

func readyOf(one *placement.Resident, cluster *placement.Cluster) int {
	return len(slices.DeleteFunc(cluster.Selected(one.Namespace, labels.Everything()), func(r *placement.Resident) bool {
		return !r.Ready || WorkloadOf(asPod(r)) != WorkloadOf(asPod(one))
	}))
}

// A Stranding is a pod that would be evicted, and then find no place.
type Stranding struct {
	Step
	Obstacle placement.Obstacle
}

// Strandings go by the cluster once the leaving nodes have gone, and those that are named have been renewed.
// A pod that asks to wait may never need a place, and one that is kept for now may yet.
func (f Forecast) Strandings(renewed ...string) (found []Stranding) {
	if f.played.cluster == nil {
		return nil
	}
	after := f.played.cluster.Afterwards(renewed...)
	for _, p := range f.Pods {
		fate := f.played.fates[p.Pod.UID]
		if fate == nil || fate.placed != nil || !p.NeedsRoom() || p.Decision.Action == ToAwait ||
			p.Surges() && p.Decision.Action != ToEvict {
			continue
		}
		if node, _ := after.Schedule(p.replacement()); node == "" {
			found = append(found, Stranding{p.Step, placement.Obstacle{Filter: after.Where(p.replacement()).Closest()}})
		}
	}
	return found
}
