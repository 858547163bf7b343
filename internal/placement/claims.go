package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// resourceClaimChecks know the claims that a pod names. Whether a node has a device for one that is not allocated,
// or that each pod gets from a template, only the scheduler can say.
// https://kubernetes.io/docs/concepts/scheduling-eviction/dynamic-resource-allocation/
func (c *Cluster) resourceClaimChecks(pod *corev1.Pod) (checks checks) {
	for _, named := range pod.Spec.ResourceClaims {
		if named.ResourceClaimName == nil || c.ResourceClaims == nil {
			continue
		}
		switch claim := c.ResourceClaims[types.NamespacedName{Namespace: pod.Namespace, Name: *named.ResourceClaimName}]; {
		case claim == nil, claim.DeletionTimestamp != nil:
			checks = append(checks, check{ResourceClaim, nowhere})
		case c.staysAllocated(claim) && claim.Status.Allocation.NodeSelector != nil:
			selector := nodeaffinity.NewLazyErrorNodeSelector(claim.Status.Allocation.NodeSelector)
			checks = append(checks, check{ResourceClaim, func(h *host) bool {
				matches, _ := selector.Match(h.node)
				return matches
			}})
		}
	}
	return checks
}

// staysAllocated is false once the last pod that has reserved the claim has gone, since that frees its devices.
func (c *Cluster) staysAllocated(claim *resourcev1.ResourceClaim) bool {
	return claim.Status.Allocation != nil &&
		slices.ContainsFunc(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool {
			return user.Resource != "pods" || c.resident(user.UID) != nil
		})
}
