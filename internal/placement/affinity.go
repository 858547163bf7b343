package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// AffinityTerms are the required ones. They must not be changed.
// https://kubernetes.io/docs/concepts/scheduling-eviction/assign-pod-node/#inter-pod-affinity-and-anti-affinity
func AffinityTerms(pod *corev1.Pod) (attracting, repelling []corev1.PodAffinityTerm) {
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	return ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution,
		ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
}

// A term is one of those, parsed. The API server has merged matchLabelKeys and mismatchLabelKeys into its selector.
type term struct {
	pods        labels.Selector
	topologyKey string
	// A pod's namespace has to be named, or selected. namespaces is nil if none is selected.
	named      []string
	namespaces labels.Selector
}

func termsOf(pod *corev1.Pod, written []corev1.PodAffinityTerm) (terms []term) {
	for _, w := range written {
		t := term{pods: ParseSelector(w.LabelSelector), topologyKey: w.TopologyKey, named: w.Namespaces}
		if w.NamespaceSelector != nil {
			t.namespaces = ParseSelector(w.NamespaceSelector)
		} else if len(t.named) == 0 {
			t.named = []string{pod.Namespace}
		}
		terms = append(terms, t)
	}
	return terms
}

// ParseSelector has an invalid selector, like none, pick nothing.
func ParseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func (t term) selectsNamespaces() bool { return t.namespaces != nil && !t.namespaces.Empty() }

func (c *Cluster) picks(t term, pod *metav1.ObjectMeta) bool {
	return t.pods.Matches(labels.Set(pod.Labels)) && (slices.Contains(t.named, pod.Namespace) ||
		t.namespaces != nil && t.namespaces.Matches(c.namespaceLabels[pod.Namespace]))
}

// domains are values of topology keys.
type domains = sets.Set[label]

func (c *Cluster) noteDomain(in domains, r *Resident, topologyKey string) {
	if value, isLabelled := c.host(r.Node).node.Labels[topologyKey]; isLabelled {
		in.Insert(label{topologyKey, value})
	}
}

func avoiding(filter Filter, taken domains) checks {
	if len(taken) == 0 {
		return nil
	}
	keys := sets.New[string]()
	for domain := range taken {
		keys.Insert(domain.key)
	}
	return checks{{filter, func(h *host) bool {
		for key := range keys {
			if value, isLabelled := h.node.Labels[key]; isLabelled && taken.Has(label{key, value}) {
				return false
			}
		}
		return true
	}}}
}

func (c *Cluster) affinityChecks(pod *corev1.Pod) checks {
	attracting, repelling := AffinityTerms(pod)
	return slices.Concat(c.attraction(pod, termsOf(pod, attracting)),
		avoiding(AntiAffinity, c.shunned(termsOf(pod, repelling))), avoiding(OthersAntiAffinity, c.barred(pod)))
}

// shunned are the domains that the pod's own terms keep it out of.
func (c *Cluster) shunned(terms []term) domains {
	taken := domains{}
	for _, t := range terms {
		for _, r := range c.current(c.candidates(t.pods), func(r *Resident) bool { return c.picks(t, &r.ObjectMeta) }) {
			c.noteDomain(taken, r, t.topologyKey)
		}
	}
	return taken
}

// barred are the domains that other pods' terms keep it out of.
func (c *Cluster) barred(pod *corev1.Pod) domains {
	repellers, taken := c.arrivedRepellers.after(c.repellersByLabel[label{}], label{}), domains{}
	for key, value := range pod.Labels {
		repellers = c.arrivedRepellers.after(append(repellers, c.repellersByLabel[label{key, value}]...), label{key, value})
	}
	for _, r := range c.current(repellers, func(r *Resident) bool { return len(r.repels) > 0 }) {
		for _, t := range r.repels {
			if c.picks(t, &pod.ObjectMeta) {
				c.noteDomain(taken, r, t.topologyKey)
			}
		}
	}
	return taken
}

// attraction counts only the pods that all terms pick, as the scheduler does.
func (c *Cluster) attraction(pod *corev1.Pod, terms []term) checks {
	if len(terms) == 0 {
		return nil
	}
	allPick := func(pod *metav1.ObjectMeta) bool {
		return !slices.ContainsFunc(terms, func(t term) bool { return !c.picks(t, pod) })
	}
	wanted := domains{}
	for _, r := range c.current(c.candidates(terms[0].pods), func(r *Resident) bool { return allPick(&r.ObjectMeta) }) {
		for _, t := range terms {
			c.noteDomain(wanted, r, t.topologyKey)
		}
	}
	// The first of several pods that attract each other may go anywhere.
	isFirst := len(wanted) == 0 && allPick(&pod.ObjectMeta)
	return checks{{Affinity, func(h *host) bool {
		return !slices.ContainsFunc(terms, func(t term) bool {
			value, isLabelled := h.node.Labels[t.topologyKey]
			return !isLabelled || !isFirst && !wanted.Has(label{t.topologyKey, value})
		})
	}}}
}
