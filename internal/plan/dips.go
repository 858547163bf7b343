package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// A Dip is a workload that will be short of pods. It is part of drain's JSON.
type Dip struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Evicted of its Ready pods stop before they are replaced, and its PodDisruptionBudget lets AtOnce go together.
	Ready   int `json:"ready"`
	Evicted int `json:"evicted"`
	AtOnce  int `json:"atOnce"`
	// Preempted of them, on nodes that stay, make way for the replacements of others.
	Preempted int `json:"preempted,omitempty"`
}

// dipsOf takes the cluster as it was before any move. That is needed only if a pod is preempted.
func dipsOf(pods []Planned, cluster *placement.Cluster) []Dip {
	dips := map[string]Dip{}
	for _, planned := range pods {
		for _, victim := range planned.preempts {
			name, of := WorkloadName(asPod(victim)), WorkloadOf(asPod(victim))
			if _, known := dips[name]; victim.Ready && !known {
				dips[name] = Dip{Namespace: of.Namespace, Kind: of.Kind, Name: of.Name, Ready: readyOf(name, victim, cluster)}
			}
			if dip := dips[name]; victim.Ready {
				dip.Preempted++
				dips[name] = dip
			}
		}
		pod, action := planned.Pod, planned.Decision.Action
		if action != ToEvict && action != ToForce || !isReady(pod) || IsDaemon(pod) {
			continue
		}
		w := planned.planner.workloadOf(pod).whole()
		name := w.kind() + " " + pod.Namespace + "/" + w.Owner().Name
		dip := cmp.Or(dips[name], Dip{Namespace: pod.Namespace, Kind: w.kind(), Name: w.Owner().Name})
		dip.Ready, dip.Evicted = count(w.pods, isReady), dip.Evicted+1
		if action == ToForce || dip.AtOnce < planned.planner.evictableAtOnce(pod) {
			dip.AtOnce++
		}
		dips[name] = dip
	}
	return slices.SortedFunc(maps.Values(dips), func(a, b Dip) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

func asPod(r *placement.Resident) *corev1.Pod { return &corev1.Pod{ObjectMeta: r.ObjectMeta} }

func readyOf(workload string, one *placement.Resident, cluster *placement.Cluster) (ready int) {
	for _, r := range cluster.Selected(one.Namespace, labels.Everything()) {
		ready += oneIf(r.Ready && WorkloadName(asPod(r)) == workload)
	}
	return ready
}

// whyPreempts is empty unless the pod's replacement takes the place of others.
func (p prospect) whyPreempts() string {
	if len(p.preempts) == 0 {
		return ""
	}
	names := sets.New[string]()
	for _, victim := range p.preempts {
		names.Insert(WorkloadName(asPod(victim)))
	}
	return "its replacement has room only by preempting " + strings.Join(sets.List(names), " and ")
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
