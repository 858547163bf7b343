package evacuate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// noteSelector keeps a selector that can tell a pod with its hash from one without.
func (s *survey) noteSelector(selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	_, matches := selector.MatchLabels[hashLabel]
	if matches || slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == hashLabel }) {
		s.hashSelectors = append(s.hashSelectors, parseSelector(selector))
	}
}

// needsHash is whether a Service, budget or NetworkPolicy would treat the pod differently without its hash,
// or its replacement would take it for a pod of another revision.
func (s *survey) needsHash(pod *corev1.Pod) bool {
	without := maps.Clone(pod.Labels)
	delete(without, hashLabel)
	_, repelling := affinityTerms(pod)
	return slices.ContainsFunc(repelling, func(term corev1.PodAffinityTerm) bool { return slices.Contains(term.MismatchLabelKeys, hashLabel) }) ||
		slices.ContainsFunc(s.hashSelectors, func(selector labels.Selector) bool {
			return selector.Matches(labels.Set(pod.Labels)) != selector.Matches(labels.Set(without))
		})
}

func podSelectorsOf(policy networkingv1.NetworkPolicySpec) []*metav1.LabelSelector {
	found := []*metav1.LabelSelector{&policy.PodSelector}
	var peers []networkingv1.NetworkPolicyPeer
	for _, rule := range policy.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Egress {
		peers = append(peers, rule.To...)
	}
	for _, peer := range peers {
		found = append(found, peer.PodSelector)
	}
	return found
}

// parseSelector reads an invalid selector as the Eviction API does: it selects nothing.
func parseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}
