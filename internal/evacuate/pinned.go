package evacuate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const pinnedReason = "it is pinned to its node, so no replacement can start elsewhere"

// isPinned is whether the pod's replacement could run only on nodes that are being drained, which it names.
// A pool of one node does not pin it, since another may come.
func (v view) isPinned(pod *corev1.Pod) bool {
	if _, byHostname := pod.Spec.NodeSelector[corev1.LabelHostname]; byHostname || v.namesItsNode(pod) {
		return true
	}
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	pins := func(r corev1.NodeSelectorRequirement) bool {
		// The pod runs on a node that it allows, whose hostname need not be its name.
		isOwn := len(terms) == 1 && len(r.Values) == 1
		return (r.Key == corev1.LabelHostname || r.Key == "metadata.name") && r.Operator == corev1.NodeSelectorOpIn &&
			(isOwn || !slices.ContainsFunc(r.Values, func(node string) bool { return v.podsMovedOn(node) == nil }))
	}
	return !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, pins) && !slices.ContainsFunc(term.MatchFields, pins)
	})
}

// namesItsNode is whether the pod's template has a nodeName, which takes its replacements past the scheduler and the cordon.
func (v view) namesItsNode(pod *corev1.Pod) bool {
	return v.workloads[pod.UID].templateOf(pod).Spec.NodeName != ""
}
