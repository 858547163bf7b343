package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
)

// mostCandidates is the least number of nodes that the scheduler compares.
const mostCandidates = 100

// preemption picks the node on which the pod would displace the least, or none. The scheduler would also
// spare pods with a PodDisruptionBudget where it can.
// https://kubernetes.io/docs/concepts/scheduling-eviction/pod-priority-preemption/
func (c *Cluster) preemption(pod *corev1.Pod) (node string, victims []*Resident) {
	if ptr.Deref(pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever || scheduling.PodPriority(pod) <= c.lowestPriority {
		return "", nil
	}
	const permanent = Leaving | NodeAffinity | Unschedulable | Taint | VolumeAffinity | ResourceClaim | Affinity
	answer, tried := c.Where(pod), 0
	for h := range c.hosts {
		if answer[h.node.Name]&permanent != 0 || tried == mostCandidates {
			continue
		}
		if found := c.Clone().victimsOn(h, pod); len(found) > 0 {
			if tried++; node == "" || compareHarm(found, victims) < 0 {
				node, victims = h.node.Name, found
			}
		}
	}
	return node, victims
}

// victimsOn takes away all pods of lower priority, and puts back as many as it can, the most important first.
func (c *Cluster) victimsOn(h *host, pod *corev1.Pod) (victims []*Resident) {
	priority := scheduling.PodPriority(pod)
	lower := slices.DeleteFunc(slices.Clone(h.residents), func(r *Resident) bool { return r.priority >= priority })
	slices.SortFunc(lower, func(a, b *Resident) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	fits := func() bool { return c.checksOf(pod).admit(c.host(h.node.Name)) }
	for _, r := range lower {
		c.Remove(r.UID)
	}
	if len(lower) == 0 || !fits() {
		return nil
	}
	for _, r := range lower {
		if c.add(r); !fits() {
			c.Remove(r.UID)
			victims = append(victims, r)
		}
	}
	return victims
}

// compareHarm takes lists that have their most important pod first.
func compareHarm(a, b []*Resident) int {
	return cmp.Or(cmp.Compare(a[0].priority, b[0].priority), cmp.Compare(len(a), len(b)),
		b[0].CreationTimestamp.Compare(a[0].CreationTimestamp.Time))
}
