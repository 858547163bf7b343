package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	klog "k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
)

// A placementRule is one by which pods keep a pod off nodes. The words go into reasons.
type placementRule string

const (
	ownAntiAffinity   placementRule = "its own anti-affinity"
	otherAntiAffinity placementRule = "its anti-affinity to other pods"
	ownAffinity       placementRule = "its own pod affinity"
	hardSpread        placementRule = "a spread constraint"
)

// A layout is which pods of a namespace run on which nodes. It knows the scheduler's rules, and nothing of room.
// https://kubernetes.io/docs/concepts/scheduling-eviction/assign-pod-node/
type layout struct {
	nodes     map[string]*corev1.Node
	pods      []*corev1.Pod
	isLeaving func(*corev1.Node) bool
}

// layoutAround has the pods that bear on the place of one of a pod's workload. It leaves out those that are stopping,
// since they will make way by themselves.
func (p planner) layoutAround(pod *corev1.Pod) layout {
	siblings := p.workloadOf(pod).whole().pods
	around, required := sets.New(siblings...), sets.New[label]()
	for _, sibling := range siblings {
		for _, selector := range placementSelectors(sibling) {
			required.Insert(requiredLabel(selector))
		}
	}
	for l := range required {
		around.Insert(p.podsByLabel()[l]...)
	}
	isPlaced := func(pod *corev1.Pod) bool { return isActive(pod) && pod.Spec.NodeName != "" }
	isLeaving := func(node *corev1.Node) bool { return mark.StageOf(node) != "" || p.isDraining(node.Name) }
	return layout{p.nodes, matching(around.UnsortedList(), isPlaced), isLeaving}
}

func (l layout) without(gone func(*corev1.Pod) bool) layout {
	l.pods = slices.DeleteFunc(slices.Clone(l.pods), gone)
	return l
}

func (l layout) isOnLeavingNode(pod *corev1.Pod) bool {
	return l.nodes[pod.Spec.NodeName] != nil && l.isLeaving(l.nodes[pod.Spec.NodeName])
}

func (l layout) withoutLeavingNodes() layout {
	l.nodes = maps.Clone(l.nodes)
	maps.DeleteFunc(l.nodes, func(_ string, node *corev1.Node) bool { return l.isLeaving(node) })
	return l
}

// verdicts has the first rule that keeps the pod off, if any, for each staying node that it selects and tolerates.
func (l layout) verdicts(pod *corev1.Pod) map[string]placementRule {
	filters, verdicts, selects := l.filters(pod), make(map[string]placementRule, len(l.nodes)), nodeSelectorOf(pod)
	for name, node := range l.nodes {
		if !selects(node) || node.Spec.Unschedulable || l.isLeaving(node) || !Tolerates(pod, node) {
			continue
		}
		verdicts[name] = ""
		if i := slices.IndexFunc(filters, func(f filter) bool { return !f.admits(node) }); i >= 0 {
			verdicts[name] = filters[i].rule
		}
	}
	return verdicts
}

// places names the nodes that no rule keeps the pod off.
func (l layout) places(pod *corev1.Pod) []string { return placesIn(l.verdicts(pod)) }

func placesIn(verdicts map[string]placementRule) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(verdicts)), func(node string) bool { return verdicts[node] != "" })
}

type filter struct {
	rule   placementRule
	admits func(*corev1.Node) bool
}

func (l layout) filters(pod *corev1.Pod) (filters []filter) {
	attracting, repelling := affinityTerms(pod)
	for _, term := range repelling {
		selector, rule := parseSelector(term.LabelSelector), otherAntiAffinity
		if selector.Matches(labels.Set(pod.Labels)) {
			rule = ownAntiAffinity
		}
		counts := l.countByDomain(selector, term.TopologyKey, nil)
		filters = append(filters, filter{rule, func(node *corev1.Node) bool {
			domain, labelled := node.Labels[term.TopologyKey]
			return !labelled || counts[domain] == 0
		}})
	}
	for _, term := range attracting {
		// The first of several pods that attract each other may go anywhere.
		if selector := parseSelector(term.LabelSelector); selector.Matches(labels.Set(pod.Labels)) {
			counts := l.countByDomain(selector, term.TopologyKey, nil)
			filters = append(filters, filter{ownAffinity, func(node *corev1.Node) bool {
				domain, labelled := node.Labels[term.TopologyKey]
				return labelled && (counts[domain] > 0 || len(counts) == 0)
			}})
		}
	}
	for _, constraint := range hardSpreads(pod) {
		filters = append(filters, l.spreadFilter(pod, constraint))
	}
	return filters
}

// spreadFilter counts a cordoned node as a domain, unless nodeTaintsPolicy is Honor.
// https://kubernetes.io/docs/concepts/scheduling-eviction/topology-spread-constraints/
func (l layout) spreadFilter(pod *corev1.Pod, c corev1.TopologySpreadConstraint) filter {
	selects := nodeSelectorOf(pod)
	isEligible := func(node *corev1.Node) bool {
		tolerated := Tolerates(pod, node) && (!l.isLeaving(node) || toleratesCordon(pod))
		return (selects(node) || ptr.Deref(c.NodeAffinityPolicy, "") == corev1.NodeInclusionPolicyIgnore) &&
			(tolerated || ptr.Deref(c.NodeTaintsPolicy, "") != corev1.NodeInclusionPolicyHonor)
	}
	selector, own := parseSelector(c.LabelSelector), 0
	for _, key := range c.MatchLabelKeys {
		if value, has := pod.Labels[key]; has {
			sameValue, _ := labels.SelectorFromValidatedSet(labels.Set{key: value}).Requirements()
			selector = selector.Add(sameValue...)
		}
	}
	if selector.Matches(labels.Set(pod.Labels)) {
		own = 1
	}
	counts, fewest := l.countByDomain(selector, c.TopologyKey, isEligible), 0
	for _, node := range l.nodes {
		if domain, labelled := node.Labels[c.TopologyKey]; labelled && isEligible(node) {
			counts[domain] += 0
		}
	}
	if len(counts) >= int(max(1, ptr.Deref(c.MinDomains, 1))) {
		fewest = slices.Min(slices.Collect(maps.Values(counts)))
	}
	return filter{hardSpread, func(node *corev1.Node) bool {
		domain, labelled := node.Labels[c.TopologyKey]
		return labelled && counts[domain]+own-fewest <= int(c.MaxSkew)
	}}
}

// countByDomain has no entry for a domain with no pod. isEligible may be nil.
func (l layout) countByDomain(pods labels.Selector, key string, isEligible func(*corev1.Node) bool) map[string]int {
	counts := map[string]int{}
	for _, pod := range l.pods {
		node := l.nodes[pod.Spec.NodeName]
		if node == nil || !pods.Matches(labels.Set(pod.Labels)) || isEligible != nil && !isEligible(node) {
			continue
		}
		if domain, labelled := node.Labels[key]; labelled {
			counts[domain]++
		}
	}
	return counts
}

func nodeSelectorOf(pod *corev1.Pod) func(*corev1.Node) bool {
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	return func(node *corev1.Node) bool {
		matches, _ := required.Match(node)
		return matches
	}
}

// Tolerates is whether the node's taints let the pod be scheduled on it.
func Tolerates(pod *corev1.Pod, node *corev1.Node) bool {
	binding := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	taints, tolerations := node.Spec.Taints, pod.Spec.Tolerations
	_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Logger{}, taints, tolerations, binding, true)
	return !repelled
}

// affinityTerms are the required ones. They must not be changed.
func affinityTerms(pod *corev1.Pod) (attracting, repelling []corev1.PodAffinityTerm) {
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	return ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution,
		ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
}

func hardSpreads(pod *corev1.Pod) []corev1.TopologySpreadConstraint {
	isSoft := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable != corev1.DoNotSchedule }
	return slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), isSoft)
}

// HasPlacementRules is whether the pod's place depends on other pods.
func HasPlacementRules(pod *corev1.Pod) bool { return len(placementSelectors(pod)) > 0 }

// placementSelectors pick the pods on which the pod's place depends.
func placementSelectors(pod *corev1.Pod) (selectors []*metav1.LabelSelector) {
	for _, term := range slices.Concat(affinityTerms(pod)) {
		selectors = append(selectors, term.LabelSelector)
	}
	for _, constraint := range hardSpreads(pod) {
		selectors = append(selectors, constraint.LabelSelector)
	}
	return selectors
}
