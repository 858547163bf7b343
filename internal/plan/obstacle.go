package plan

import (
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// obstaclePatience lets the scheduler and the quota's count catch up with a change. It counts from
// the first pass that saw the obstacle: a condition's own time stays the same when its cause changes.
const obstaclePatience = 3 * time.Second

// A remedy is what would give a replacement a place.
type remedy int

const (
	// anotherNode: evicting the old pod would achieve nothing.
	anotherNode remedy = iota
	// anotherNodeOrEviction: the nodes that the rules allow are full, and the old pod keeps it off others.
	anotherNodeOrEviction
	// eviction: the old pod, or a sibling, is in its way.
	eviction
	// nodeDeletion: a spread constraint counts the cordoned node as a domain for as long as that exists.
	nodeDeletion
)

// An obstacle is why a replacement cannot start, however long it is waited for. A drain
// looks for one only after the fact, since most pods with placement rules surge well.
type obstacle struct {
	isQuota bool
	// quota is its name, which only a forecast knows.
	quota string
	// rule is empty if it is a quota, or if there is none.
	rule   placementRule
	remedy remedy
	// pods are the replacements that it keeps Pending.
	pods []*corev1.Pod
}

func (o obstacle) reason() string {
	switch {
	case o.quota != "":
		return "quota " + o.quota + " has no room for its replacement"
	case o.isQuota:
		return "a quota refuses its replacement"
	case o.remedy == nodeDeletion:
		return string(o.rule) + " counts the cordoned node, and leaves its replacement no place: " +
			"add a node, or set nodeTaintsPolicy: Honor"
	case o.rule == "":
		return ""
	}
	return string(o.rule) + " leaves its replacement no place"
}

func (p planner) obstacle(pod *corev1.Pod) obstacle {
	w := p.workloadOf(pod)
	set, owned := w.replicaSets[HashOf(pod)], withHash(w.owned, HashOf(pod))
	if len(owned) < replicasOf(set) && exceedsQuota(set) {
		return obstacle{isQuota: true, remedy: eviction}
	}
	pending := matching(owned, func(other *corev1.Pod) bool {
		return isUnschedulable(other) && other.Status.NominatedNodeName == ""
	})
	if len(pending) == 0 || !HasPlacementRules(pending[0]) {
		return obstacle{}
	}
	found := p.layoutAround(pod).obstacle(pending[0], append(slices.Clone(w.released), pod))
	// Room is the one thing that only the scheduler knows. It names a rule only for nodes that have some.
	if found.remedy == anotherNodeOrEviction && !strings.Contains(whyUnschedulable(pending[0]), "didn't match pod ") {
		return obstacle{}
	}
	found.pods = pending
	return found
}

// obstacle asks what evicting the old pods would achieve for a replacement.
func (l layout) obstacle(replacement *corev1.Pod, old []*corev1.Pod) obstacle {
	verdicts := l.verdicts(replacement)
	rules := slices.Compact(slices.Sorted(maps.Values(verdicts)))
	freed := slices.DeleteFunc(
		l.without(func(pod *corev1.Pod) bool { return slices.Contains(old, pod) }).places(replacement),
		func(node string) bool { return verdicts[node] == "" })
	switch hasPlace := slices.Contains(rules, ""); {
	case hasPlace && len(freed) > 0:
		return obstacle{rule: verdicts[freed[0]], remedy: anotherNodeOrEviction}
	case hasPlace, len(rules) == 0:
		return obstacle{}
	case len(freed) > 0:
		return obstacle{rule: verdicts[freed[0]], remedy: eviction}
	case slices.Equal(rules, []placementRule{ownAntiAffinity}):
		// With a replica on every node, a drain for maintenance must still be possible. The pod returns with the node.
		return obstacle{rule: ownAntiAffinity, remedy: eviction}
	case slices.Contains(rules, ownAffinity) && len(l.without(l.isOnLeavingNode).places(replacement)) > 0:
		return obstacle{rule: ownAffinity, remedy: eviction}
	case slices.Contains(rules, hardSpread) && len(l.withoutLeavingNodes().places(replacement)) > 0:
		return obstacle{rule: hardSpread, remedy: nodeDeletion}
	}
	return obstacle{rule: rules[0], remedy: anotherNode}
}

// awaitsNodeDeletion is whether the machine has to go before the replacement can start.
// A spot machine goes no sooner for being empty.
func (o Order) awaitsNodeDeletion(found obstacle) bool {
	return found.remedy == nodeDeletion && (o.machineGoes() || o.ToBeDeleted) && !o.Urgent
}

// https://kubernetes.io/docs/concepts/workloads/controllers/deployment/#failed-deployment
func exceedsQuota(set *appsv1.ReplicaSet) bool {
	return slices.ContainsFunc(set.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool {
		return c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue &&
			strings.Contains(c.Message, "exceeded quota")
	})
}

func isUnschedulable(pod *corev1.Pod) bool { return whyUnschedulable(pod) != "" }

// whyUnschedulable leaves out the scheduler's second account, of why preemption does not help either.
func whyUnschedulable(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if pod.Spec.NodeName == "" && c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			why, _, _ := strings.Cut(c.Message, "preemption:")
			return why
		}
	}
	return ""
}
