package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelpers "k8s.io/component-helpers/resource"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// quotaIn names the quota in a ReplicaSet's failure, or is empty.
func quotaIn(failure string) string {
	_, rest, _ := strings.Cut(failure, "exceeded quota: ")
	name, _, _ := strings.Cut(rest, ",")
	return name
}

// NeedsQuotas is whether a step depends on them: a replacement has been refused, or a pod waits to be surged alone.
func (n *Namespace) NeedsQuotas() bool {
	return slices.ContainsFunc(n.surged, func(pod *corev1.Pod) bool {
		return isActive(pod) && (!IsReleased(pod) || quotaIn(n.whyNotCreated(pod)) != "")
	})
}

func (n *Namespace) quotasOf(pod *corev1.Pod) (quotas []*corev1.ResourceQuota) {
	for i := range n.Quotas {
		if isInScope(&n.Quotas[i], pod) {
			quotas = append(quotas, &n.Quotas[i])
		}
	}
	return quotas
}

// quotaObstacle doubts a refusal by a quota that has room by now, since a ReplicaSet is slow to try again.
func (p planner) quotaObstacle(pod *corev1.Pod, name string) obstacle {
	for _, quota := range p.quotasOf(pod) {
		if quota.Name == name && len(Overdrawn(quota, QuotaUsage(pod))) == 0 {
			return obstacle{quota: name, isUnknown: true}
		}
	}
	return obstacle{Obstacle: placement.Obstacle{Remedy: placement.Eviction}, quota: name}
}

// borrowedQuota names one that lacks room for the pod's replacement while another surge is using some.
func (p planner) borrowedQuota(pod *corev1.Pod) string {
	for _, quota := range p.quotasOf(pod) {
		borrows := func(other *corev1.Pod) bool {
			w := p.workloadOf(other)
			return other != pod && IsReleased(other) && isInScope(quota, other) && (p.isGoing(other) ||
				isActive(other) && p.isMoving(other) && len(w.owned)+len(w.released) > w.replicas() && !p.isBlocked(other))
		}
		if len(Overdrawn(quota, QuotaUsage(pod))) > 0 && slices.ContainsFunc(p.surged, borrows) {
			return quota.Name
		}
	}
	return ""
}

// promisedQuota names one whose room for the pod's replacement is owed to those of other workloads first.
func (p planner) promisedQuota(pod *corev1.Pod) string {
	isAhead := func(other *corev1.Pod) bool {
		if IsReleased(other) {
			return isActive(other) && p.isMoving(other) && p.workloadOf(other).uncreated(HashOf(other)) > 0
		}
		return byUID(other, pod) < 0 && p.isBoundTo(ToSurge, other) && p.hasTurn(other)
	}
	for _, quota := range p.quotasOf(pod) {
		usage := QuotaUsage(pod)
		fitsAlone := len(Overdrawn(quota, usage)) == 0
		for _, other := range p.surged {
			if fitsAlone && isInScope(quota, other) && isAhead(other) {
				if addTo(usage, QuotaUsage(other)); len(Overdrawn(quota, usage)) > 0 {
					return quota.Name
				}
			}
		}
	}
	return ""
}

// Overdrawn has the limits that a quota would need in order to admit so much more, where it lacks them.
func Overdrawn(quota *corev1.ResourceQuota, more corev1.ResourceList) corev1.ResourceList {
	needed, overdrawn := corev1.ResourceList{}, corev1.ResourceList{}
	addTo(needed, quota.Status.Used)
	addTo(needed, more)
	for name, hard := range quota.Status.Hard {
		if amount := more[name]; !amount.IsZero() && hard.Cmp(needed[name]) < 0 {
			overdrawn[name] = needed[name]
		}
	}
	return overdrawn
}

// QuotaUsage is what a pod counts for, under each name that a quota may use.
// https://kubernetes.io/docs/concepts/policy/resource-quotas/#compute-resource-quota
func QuotaUsage(pod *corev1.Pod) corev1.ResourceList {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, amount := range resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{}) {
		usage[name], usage["requests."+name] = amount, amount
	}
	for name, amount := range resourcehelpers.PodLimits(pod, resourcehelpers.PodResourcesOptions{}) {
		usage["limits."+name] = amount
	}
	return usage
}

func addTo(total, more corev1.ResourceList) {
	for name, amount := range more {
		sum := amount.DeepCopy()
		sum.Add(total[name])
		total[name] = sum
	}
}

// https://kubernetes.io/docs/concepts/policy/resource-quotas/#quota-scopes
func isInScope(quota *corev1.ResourceQuota, pod *corev1.Pod) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	if quota.Spec.ScopeSelector != nil {
		scopes = slices.Clone(quota.Spec.ScopeSelector.MatchExpressions)
	}
	for _, name := range quota.Spec.Scopes {
		scopes = append(scopes,
			corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	return !slices.ContainsFunc(scopes, func(s corev1.ScopedResourceSelectorRequirement) bool { return !meets(pod, s) })
}

func meets(pod *corev1.Pod, scope corev1.ScopedResourceSelectorRequirement) bool {
	switch name, class := scope.ScopeName, pod.Spec.PriorityClassName; name {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (pod.Spec.ActiveDeadlineSeconds != nil) == (name == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return (pod.Status.QOSClass == corev1.PodQOSBestEffort) == (name == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(slices.Concat(placement.AffinityTerms(pod)), func(term corev1.PodAffinityTerm) bool {
			return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
		})
	case corev1.ResourceQuotaScopePriorityClass:
		return map[corev1.ScopeSelectorOperator]bool{
			corev1.ScopeSelectorOpExists: class != "", corev1.ScopeSelectorOpDoesNotExist: class == "",
			corev1.ScopeSelectorOpIn:    slices.Contains(scope.Values, class),
			corev1.ScopeSelectorOpNotIn: !slices.Contains(scope.Values, class),
		}[scope.Operator]
	default:
		return false
	}
}
