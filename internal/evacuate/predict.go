package evacuate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// predict is a pod's decision, as the clock, its budget and the obstacle that its replacement will meet change that.
func (v view) predict(pod *corev1.Pod, blocked obstacle) Decision {
	decision := v.decide(pod)
	switch {
	case v.machineGoes() && !v.Dead && isActive(pod) && isStoppedWithMachine(pod, v.now):
		return Decision{Evict, daemonReason}
	case decision.Action == Leave, isTerminating(pod):
		return decision
	case v.timeIsUp(pod, v.now):
		return Decision{Force, v.next(pod).reason}
	case v.Paused:
		return Decision{Await, pausedReason}
	case blocked.remedy == eviction, v.awaitsNodeDeletion(blocked):
		decision = Decision{Evict, blocked.reason()}
	case blocked.rule != "" && blocked.remedy != anotherNodeOrEviction:
		return Decision{Blocked, blocked.reason() + v.whenForced(pod)}
	case decision.Action != Await && decision.Action != Blocked:
	case v.isSurgedBeforeForced(pod):
		return Decision{decision.Action, decision.Reason + v.whenForced(pod) + ", with its replacement started first"}
	default:
		return Decision{decision.Action, decision.Reason + v.whenForced(pod)}
	}
	if caveat := v.caveat(pod, decision.Action); caveat != "" {
		decision.Reason += "; but " + caveat + v.whenForced(pod)
	}
	return decision
}

// whenForced is the end of a sentence, or empty.
func (o Order) whenForced(pod *corev1.Pod) string {
	if !o.machineGoes() {
		return ""
	}
	return "; it is stopped by " + o.forcedAt(pod).UTC().Format(time.RFC3339) + " regardless"
}

// caveat says how the pod's budgets stand in the way of its action, if they do.
func (v view) caveat(pod *corev1.Pod, action Action) string {
	var name string
	switch {
	case !isReady(pod):
	case action == Surge:
		name = v.budgetInDeficit(pod, 0)
	case action == Evict:
		name = v.exhaustedBudget(pod)
	}
	if name == "" {
		return ""
	}
	return fmt.Sprintf("budget %s would not let it go now", name)
}

// evictableAtOnce is how many of the workload's pods may be down together.
func (v view) evictableAtOnce(pod *corev1.Pod) int {
	w := v.workloads[pod.UID]
	most := len(w.pods)
	if v.keepsOneReady(pod) {
		most = len(matching(w.pods, isReady)) - 1
	}
	for _, b := range v.budgetsOf(pod) {
		most = min(most, v.spare(b))
	}
	return max(1, most)
}

// foresee plays each workload's surges through in the order of their turns, and has the obstacles that they meet.
func foresee(turns []*turn, nodes map[string]*corev1.Node) map[types.UID]obstacle {
	surging := slices.DeleteFunc(slices.Clone(turns), func(t *turn) bool {
		return !hasPlacementRules(t.pod) || isReleased(t.pod) || t.decide(t.pod).Action != Surge
	})
	slices.SortFunc(surging, func(a, b *turn) int { return byUID(a.pod, b.pod) })
	layouts, obstacles := map[types.UID]layout{}, map[types.UID]obstacle{}
	for _, t := range surging {
		workload := t.workloads[t.pod.UID].uid
		if _, begun := layouts[workload]; !begun {
			layouts[workload] = t.layout(nodes)
		}
		layouts[workload], obstacles[t.pod.UID] = layouts[workload].surge(t.pod, t.needsHash(t.pod))
	}
	return obstacles
}

// surge is the layout after one pod's turn.
func (l layout) surge(pod *corev1.Pod, keepsHash bool) (layout, obstacle) {
	released, replacement := pod, pod.DeepCopy()
	if !keepsHash {
		released = withoutHash(pod)
	}
	after := l.without(func(other *corev1.Pod) bool { return other.UID == pod.UID })
	during := after
	during.pods = append(slices.Clone(after.pods), released)
	blocked := during.obstacle(replacement, []*corev1.Pod{released})
	places := during.places(replacement)
	switch {
	case blocked.remedy == eviction:
		places = after.places(replacement)
	case len(places) == 0:
		return l, blocked
	}
	if len(places) > 0 {
		// The scheduler prefers the node with the fewest siblings.
		siblings := map[string]int{}
		for _, other := range withHash(after.pods, hashOf(pod)) {
			siblings[other.Spec.NodeName]++
		}
		replacement.UID = "replacement of " + pod.UID
		replacement.Spec.NodeName = slices.MinFunc(places, func(a, b string) int { return cmp.Compare(siblings[a], siblings[b]) })
		after.pods = append(after.pods, replacement)
	}
	return after, blocked
}
