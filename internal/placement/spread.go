package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

func hardSpreads(pod *corev1.Pod) []corev1.TopologySpreadConstraint {
	isSoft := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable != corev1.DoNotSchedule }
	return slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), isSoft)
}

// https://kubernetes.io/docs/concepts/scheduling-eviction/topology-spread-constraints/
func (c *Cluster) spreadChecks(pod *corev1.Pod) (checks checks) {
	for _, constraint := range hardSpreads(pod) {
		selector := spreadSelector(pod, constraint)
		counts, fewest, own := c.spreadCounts(pod, constraint, selector), 0, 0
		if len(counts) >= int(max(1, ptr.Deref(constraint.MinDomains, 1))) {
			fewest = slices.Min(slices.Collect(maps.Values(counts)))
		}
		if selector.Matches(labels.Set(pod.Labels)) {
			own = 1
		}
		checks = append(checks, check{Spread, func(h *host) bool {
			domain, isLabelled := h.node.Labels[constraint.TopologyKey]
			return isLabelled && counts[domain]+own-fewest <= int(constraint.MaxSkew)
		}})
	}
	return checks
}

func spreadSelector(pod *corev1.Pod, constraint corev1.TopologySpreadConstraint) labels.Selector {
	selector := ParseSelector(constraint.LabelSelector)
	for _, key := range constraint.MatchLabelKeys {
		if value, has := pod.Labels[key]; has {
			sameValue, _ := labels.SelectorFromValidatedSet(labels.Set{key: value}).Requirements()
			selector = selector.Add(sameValue...)
		}
	}
	return selector
}

// spreadCounts has every domain that counts. That of a cordoned node does, unless nodeTaintsPolicy is Honor.
func (c *Cluster) spreadCounts(
	pod *corev1.Pod, constraint corev1.TopologySpreadConstraint, selector labels.Selector,
) map[string]int {
	onNode := map[string]int{}
	// The scheduler counts no pod for a selector that picks all.
	if !selector.Empty() {
		for _, r := range c.Selected(pod.Namespace, selector) {
			onNode[r.Node]++
		}
	}
	selects, all, counts := selectorOf(pod), hardSpreads(pod), map[string]int{}
	honorsAffinity := ptr.Deref(constraint.NodeAffinityPolicy, "") != corev1.NodeInclusionPolicyIgnore
	honorsTaints := ptr.Deref(constraint.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor
	for h := range c.hosts {
		lacksKey := slices.ContainsFunc(all, func(other corev1.TopologySpreadConstraint) bool {
			return !labels.Set(h.node.Labels).Has(other.TopologyKey)
		})
		if !lacksKey && (!honorsAffinity || selects(h.node)) &&
			(!honorsTaints || Untolerated(pod, h.node.Spec.Taints) == nil) {
			counts[h.node.Labels[constraint.TopologyKey]] += onNode[h.node.Name]
		}
	}
	return counts
}
