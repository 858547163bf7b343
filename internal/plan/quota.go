package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	resourcehelpers "k8s.io/component-helpers/resource"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// refusingQuotas names, for each workload, a quota that has no room for one more pod of every workload that it counts.
// Which of those the quota then refuses is a matter of timing. It takes one pod of each workload that is surged.
func refusingQuotas(quotas []corev1.ResourceQuota, surging map[types.UID]*corev1.Pod) map[types.UID]string {
	refusing := map[types.UID]string{}
	for i := range quotas {
		quota, total := &quotas[i], corev1.ResourceList{}
		usages := map[types.UID]corev1.ResourceList{}
		for workload, pod := range surging {
			if pod.Namespace == quota.Namespace && isInScope(quota, pod) {
				usages[workload] = QuotaUsage(pod)
				addTo(total, usages[workload])
			}
		}
		for name := range Overdrawn(quota, total) {
			for workload, usage := range usages {
				if amount := usage[name]; !amount.IsZero() && refusing[workload] == "" {
					refusing[workload] = quota.Name
				}
			}
		}
	}
	return refusing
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
