package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A prospect is what awaits a pod's replacement.
type prospect struct {
	obstacle obstacle
	// isStranded is whether it cannot be back before its last sibling has gone, and lacksRoom whether it fits on no node.
	isStranded, lacksRoom bool
}

// foreseePlaces plays each workload's moves through in the order of their turns.
func foreseePlaces(pods []Planned) map[types.UID]prospect {
	moving := slices.DeleteFunc(slices.Clone(pods), func(p Planned) bool { return !p.planner.Moves(p.Pod) })
	slices.SortFunc(moving, func(a, b Planned) int { return byUID(a.Pod, b.Pod) })
	layouts, prospects, attracted := map[types.UID]layout{}, map[types.UID]prospect{}, map[types.UID]bool{}
	for _, planned := range moving {
		p, pod := planned.planner, planned.Pod
		var ahead prospect
		if HasPlacementRules(pod) && !IsReleased(pod) {
			if _, begun := layouts[planned.Workload]; !begun {
				layouts[planned.Workload] = p.layoutAround(pod)
			}
			layouts[planned.Workload], ahead = layouts[planned.Workload].afterMove(pod, p.canSurge(pod), p.needsHash(pod))
		}
		// Siblings that attract each other, or share a disk, can start elsewhere only once the last has gone.
		attracted[planned.Workload] = attracted[planned.Workload] || ahead.obstacle.rule == ownAffinity
		ahead.isStranded = ahead.isStranded || attracted[planned.Workload] || len(p.exclusiveVolumes(pod)) > 0 &&
			slices.ContainsFunc(p.siblingsOf(pod), func(other *corev1.Pod) bool { return p.shareExclusiveVolume(pod, other) })
		prospects[pod.UID] = ahead
	}
	return prospects
}

// afterMove has the pod's replacement on the node that the scheduler would pick, if there is one.
func (l layout) afterMove(pod *corev1.Pod, isSurged, keepsHash bool) (layout, prospect) {
	replacement := *pod
	after := l.without(func(other *corev1.Pod) bool { return other.UID == pod.UID })
	during, released := after, pod
	if isSurged {
		if !keepsHash {
			released = withoutHash(pod)
		}
		during.pods = append(slices.Clone(after.pods), released)
	}
	var ahead prospect
	verdicts := during.verdicts(&replacement)
	places := placesIn(verdicts)
	if len(places) == 0 && len(verdicts) > 0 {
		ahead.obstacle = during.obstacle(&replacement, []*corev1.Pod{released})
		places = after.places(&replacement)
		ahead.isStranded = len(places) == 0
		if isSurged && ahead.obstacle.remedy != eviction {
			return l, ahead
		}
	}
	if len(places) > 0 {
		// The scheduler prefers the node with the fewest siblings.
		siblings := map[string]int{}
		for _, other := range withHash(after.pods, HashOf(pod)) {
			siblings[other.Spec.NodeName]++
		}
		replacement.UID = "replacement of " + pod.UID
		replacement.Spec.NodeName = slices.MinFunc(places, func(a, b string) int { return siblings[a] - siblings[b] })
		after.pods = append(after.pods, &replacement)
	}
	return after, ahead
}
