package evacuate

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// obstaclePatience lets the scheduler and the quota's count catch up with a change. It counts from
// the first pass that saw the obstacle: a condition's own time stays the same when its cause changes.
const obstaclePatience = 3 * time.Second

// The scheduler's words for why nodes were ruled out. Each node is counted under the first rule that it fails.
const (
	ownAntiAffinity = "didn't match pod anti-affinity rules"
	hardSpread      = "didn't match pod topology spread constraints"
	missingLabel    = hardSpread + " (missing required label)"
	lackOfResource  = "Insufficient "
	lackOfPodSlot   = "Too many pods"
)

// An obstacle is why a replacement cannot start, however long it is waited for. It goes by what
// has happened, not by the spec, since most pods with placement rules surge well.
type obstacle struct {
	// reason is empty if there is none.
	reason            string
	isQuota, isSpread bool
	// pods are the replacements that it keeps Pending.
	pods []*corev1.Pod
}

func (v view) obstacle(pod *corev1.Pod) obstacle {
	w := v.workloads[pod.UID]
	set, owned := w.replicaSets[hashOf(pod)], withHash(w.owned(), hashOf(pod))
	if len(owned) < replicasOf(set) && exceedsQuota(set) {
		return obstacle{reason: "a quota refuses its replacement", isQuota: true}
	}
	var found obstacle
	for _, other := range owned {
		switch why := whyUnschedulable(other); {
		case other.Status.NominatedNodeName != "":
			continue
		case repelsItself(other) && (!lacksRoom(other) || v.hasTakenEveryDomain(other)):
			found.reason = "its own anti-affinity leaves its replacement no place"
		case strings.Count(why, hardSpread) > strings.Count(why, missingLabel) && !lacksRoom(other):
			found.reason, found.isSpread = "a spread constraint leaves its replacement no place", true
		default:
			continue
		}
		found.pods = append(found.pods, other)
	}
	return found
}

// obstructedSince is what a pass hands on to the next: since when the pod has had an obstacle, or zero.
func (v view) obstructedSince(pod *corev1.Pod, before time.Time) time.Time {
	switch {
	case !isReleased(pod) || v.obstacle(pod).reason == "":
		return time.Time{}
	case before.IsZero():
		return v.now
	}
	return before
}

func exceedsQuota(set *appsv1.ReplicaSet) bool {
	return slices.ContainsFunc(set.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool {
		return c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && strings.Contains(c.Message, "exceeded quota")
	})
}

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

// lacksRoom is whether some node was ruled out for being full, which a new node like it would mend.
func lacksRoom(pod *corev1.Pod) bool {
	why := whyUnschedulable(pod)
	return strings.Contains(why, lackOfResource) || strings.Contains(why, lackOfPodSlot)
}

func repelsItself(pod *corev1.Pod) bool {
	return strings.Contains(whyUnschedulable(pod), ownAntiAffinity) && len(selfRepellingTerms(pod)) > 0
}

func selfRepellingTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution),
		func(term corev1.PodAffinityTerm) bool {
			return !parseSelector(term.LabelSelector).Matches(labels.Set(pod.Labels))
		})
}

// hasTakenEveryDomain is whether the pod's siblings would keep it off the full nodes too, if those had room.
func (s *survey) hasTakenEveryDomain(pod *corev1.Pod) bool {
	labelsOf := map[string]labels.Set{}
	for _, node := range s.nodes {
		labelsOf[node.Name] = node.Labels
	}
	isTaken := func(node labels.Set, term corev1.PodAffinityTerm) bool {
		selector := parseSelector(term.LabelSelector)
		return node.Has(term.TopologyKey) && slices.ContainsFunc(s.workloads[pod.UID].pods, func(sibling *corev1.Pod) bool {
			return isActive(sibling) && selector.Matches(labels.Set(sibling.Labels)) && labelsOf[sibling.Spec.NodeName][term.TopologyKey] == node[term.TopologyKey]
		})
	}
	wanted, terms := labels.SelectorFromValidatedSet(pod.Spec.NodeSelector), selfRepellingTerms(pod)
	for _, node := range labelsOf {
		if !node.Has(leavingKey) && wanted.Matches(node) && !slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool { return isTaken(node, term) }) {
			return false
		}
	}
	return len(labelsOf) > 0
}
