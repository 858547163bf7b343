// Package placement says where a pod can run, and why not elsewhere. It has the filters of Kubernetes' default
// scheduler, and makes no call.
//
// Where is the one question. Every other asks it of a changed cluster: without a pod, a workload or a node.
// https://kubernetes.io/docs/reference/scheduling/config/#scheduling-plugins
package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	klog "k8s.io/klog/v2"
)

// A Filter keeps a pod off a node. Several are or-ed together, and zero is none.
type Filter uint16

// The filters, from those that say least about a node to those that say most.
const (
	// Leaving is lifeboat's own: a node that is being drained is no place, even for a pod that tolerates that.
	Leaving Filter = 1 << iota
	NodeAffinity
	Unschedulable
	Taint
	VolumeAffinity
	ResourceClaim
	VolumeInUse
	HostPort
	AntiAffinity
	// OthersAntiAffinity is that of a pod which is already there.
	OthersAntiAffinity
	Affinity
	Spread
	VolumeLimit
	Resources
)

// first is the one that comes first in that order.
func (f Filter) first() Filter { return f & -f }

// An Answer has, for each node by name, all filters that keep the pod off it.
type Answer map[string]Filter

// Where takes the pod as its controller creates it.
func (c *Cluster) Where(pod *corev1.Pod) Answer {
	answer, checks := Answer{}, c.checksOf(pod)
	for h := range c.hosts {
		answer[h.node.Name] = 0
		for _, check := range checks {
			if !check.admits(h) {
				answer[h.node.Name] |= check.filter
			}
		}
	}
	return answer
}

// Closest is the filter of the node that comes closest to taking the pod, or zero if one takes it.
func (a Answer) Closest() Filter {
	closest := Leaving
	for _, refusal := range a {
		if refusal == 0 {
			return 0
		}
		closest = max(closest, refusal.first())
	}
	return closest
}

// A check is one filter, with all that it has counted for one pod.
type check struct {
	filter Filter
	admits func(*host) bool
}

type checks []check

func (cs checks) admit(h *host) bool {
	return !slices.ContainsFunc(cs, func(c check) bool { return !c.admits(h) })
}

func (c *Cluster) checksOf(pod *corev1.Pod) checks {
	return slices.Concat(nodeChecks(pod), checks{resourcesCheck(c.requestsOf(pod))}, portChecks(pod),
		c.affinityChecks(pod), c.spreadChecks(pod), c.volumeChecks(pod), c.resourceClaimChecks(pod))
}

// Admits is Where for one node.
func (c *Cluster) Admits(node string, pod *corev1.Pod) bool {
	return c.host(node) != nil && c.checksOf(pod).admit(c.host(node))
}

// firstPlace is Where for a caller that needs only one node. It is empty if there is none.
func (c *Cluster) firstPlace(pod *corev1.Pod) string {
	checks := c.checksOf(pod)
	for h := range c.hosts {
		if checks.admit(h) {
			return h.node.Name
		}
	}
	return ""
}

// nodeChecks depend on no other pod.
func nodeChecks(pod *corev1.Pod) checks {
	selects := selectorOf(pod)
	cordon := []corev1.Taint{cordonTaint}
	return checks{
		{Leaving, func(h *host) bool { return !h.isLeaving }},
		{NodeAffinity, func(h *host) bool { return selects(h.node) }},
		{Unschedulable, func(h *host) bool { return !h.node.Spec.Unschedulable || Untolerated(pod, cordon) == nil }},
		{Taint, func(h *host) bool { return Untolerated(pod, h.node.Spec.Taints) == nil }},
	}
}

// Suitable tells the nodes that could run one of the pods if they were empty, and had its volumes.
func Suitable(pods []*corev1.Pod) func(*corev1.Node) bool {
	each := make([]checks, len(pods))
	for i, pod := range pods {
		each[i] = nodeChecks(pod)
	}
	return func(node *corev1.Node) bool {
		h := &host{node: node, isLeaving: isMarked(node)}
		return slices.ContainsFunc(each, func(cs checks) bool { return cs.admit(h) })
	}
}

func selectorOf(pod *corev1.Pod) func(*corev1.Node) bool {
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	return func(node *corev1.Node) bool {
		// The scheduler too takes a term that it cannot parse for no match.
		matches, _ := required.Match(node)
		return matches && (pod.Spec.NodeName == "" || pod.Spec.NodeName == node.Name)
	}
}

// Untolerated is the first of the taints that keeps the pod off their node, or nil.
func Untolerated(pod *corev1.Pod, taints []corev1.Taint) *corev1.Taint {
	if len(taints) == 0 {
		return nil
	}
	binds := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	taint, found := scheduling.FindMatchingUntoleratedTaint(klog.Logger{}, taints, pod.Spec.Tolerations, binds, true)
	if !found {
		return nil
	}
	return &taint
}

// Selectors pick the pods on which the pod's place depends by its own rules.
func Selectors(pod *corev1.Pod) (selectors []*metav1.LabelSelector) {
	for _, term := range slices.Concat(AffinityTerms(pod)) {
		selectors = append(selectors, term.LabelSelector)
	}
	for _, constraint := range hardSpreads(pod) {
		selectors = append(selectors, constraint.LabelSelector)
	}
	return selectors
}

// MayObstructItself is whether the pod, or a sibling, can keep its replacement off a node that has room.
func MayObstructItself(pod *corev1.Pod) bool {
	return len(Selectors(pod))+len(portsOf(pod))+len(pod.Spec.ResourceClaims) > 0
}
