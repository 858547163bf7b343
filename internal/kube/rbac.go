package kube

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// Rules are all the rights that lifeboat uses: no Secrets, no creating pods, no write on a workload.
func Rules() []rbacv1.PolicyRule {
	return slices.Concat(BuiltInRules(), WithdrawalRules(), []rbacv1.PolicyRule{RolloutsRule(), quotasRule()})
}

// WithdrawalRules are the rights without which a replaced pod may be stopped while requests still come.
func WithdrawalRules() []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{
		rule("", []string{"pods/status"}, "patch"),
		rule("discovery.k8s.io", []string{"endpointslices"}, "list", "watch"),
		rule("networking.k8s.io", []string{"ingresses"}, "list"),
	}
	for _, kind := range TargetGroupBindings {
		rules = append(rules, rule(kind.Group, []string{kind.Resource}, "list"))
	}
	return rules
}

// quotasRule is a right without which a dry run foresees no quota, and workloads do not take turns within one.
func quotasRule() rbacv1.PolicyRule { return rule("", []string{"resourcequotas"}, "list") }

// RolloutsRule is a right without which a Rollout's pods are evicted.
func RolloutsRule() rbacv1.PolicyRule {
	return rule(rollouts.Group, []string{rollouts.Resource}, "list", "watch")
}

// BuiltInRules are those on Kubernetes' own kinds.
func BuiltInRules() []rbacv1.PolicyRule {
	return append(RulesFor(plan.Policy{}), EventsRule(),
		// Without these no machine is replaced, since what it holds and where its pods can go is unknown.
		rule("", []string{"namespaces", "persistentvolumes"}, "list"),
		rule("storage.k8s.io", []string{"csinodes", "storageclasses", "volumeattachments"}, "list"),
		rule("resource.k8s.io", []string{"resourceclaims"}, "list"),
		// What a drain may not watch, it lists twice a second.
		TimelineRule(), rule("", []string{"nodes", "persistentvolumeclaims"}, "watch"),
		rule("apps", []string{"deployments", "replicasets", "statefulsets"}, "watch"))
}

// TimelineRule is a right that `drain --timeline` cannot do without.
func TimelineRule() rbacv1.PolicyRule { return rule("", []string{"pods"}, "watch") }

// EventsRule is a right that a drain can do without.
func EventsRule() rbacv1.PolicyRule { return rule("", []string{"events"}, "create") }

// RulesFor lists the rights without which no pod is moved safely.
func RulesFor(p plan.Policy) []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{
		rule("", []string{"nodes"}, "get", "list", "patch"),
		// Admission control may also ask for the right to delete from whoever changes a pod's owners.
		rule("", []string{"pods"}, "list", "patch", "delete"),
		rule("", []string{"persistentvolumeclaims", "services"}, "list"),
		rule("apps", []string{"deployments", "replicasets", "statefulsets"}, "list"),
		rule("policy", []string{"poddisruptionbudgets"}, "list"),
		rule("networking.k8s.io", []string{"networkpolicies"}, "list"),
	}
	if !p.DisableEviction {
		rules = append(rules, rule("", []string{"pods/eviction"}, "create"))
	}
	return rules
}

func rule(group string, resources []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: verbs}
}
