package evacuate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A hashSelector is one that can tell a released pod from an owned one.
type hashSelector struct {
	of       string
	selector labels.Selector
}

func (s *survey) noteSelector(of string, selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	_, matches := selector.MatchLabels[hashLabel]
	if matches || slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == hashLabel }) {
		s.hashSelectors = append(s.hashSelectors, hashSelector{of, parseSelector(selector)})
	}
}

// boundByHash names an object that would treat the pod differently once it is released, if any.
func (s *survey) boundByHash(pod *corev1.Pod) string {
	for _, h := range s.hashSelectors {
		without := maps.Clone(pod.Labels)
		delete(without, hashLabel)
		if h.selector.Matches(labels.Set(pod.Labels)) != h.selector.Matches(labels.Set(without)) {
			return h.of
		}
	}
	return ""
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
