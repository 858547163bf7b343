package kube

import (
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// ownersRule admits any Deployment or Rollout as a plain owner.
// As the controller it needs the annotation, and the ReplicaSet too.
const ownersRule = "variables.new_ownerReferences.all(o, o in variables.old_ownerReferences" +
	" || " + isReplicaSet +
	" && variables.old_ownerReferences.exists(old, old.uid == o.uid && old.kind == o.kind && old.name == o.name)" +
	" || " + isWorkload + " && (!o.?controller.orValue(false) || '" + plan.ReleasedAnnotation +
	"' in variables.new_annotations && variables.new_ownerReferences.exists(set, set.kind == 'ReplicaSet')))" +
	" && variables.old_ownerReferences.all(o, o in variables.new_ownerReferences" +
	" || " + isReplicaSet + " || " + isWorkload + ")"

const (
	isReplicaSet = "o.apiVersion == 'apps/v1' && o.kind == 'ReplicaSet'"
	isWorkload   = "(o.apiVersion == 'apps/v1' && o.kind == 'Deployment'" +
		" || o.apiVersion == 'argoproj.io/v1alpha1' && o.kind == 'Rollout')"
)

// AdmissionPolicy admits the patches of pods that plan makes, and no others.
func AdmissionPolicy() admissionv1.ValidatingAdmissionPolicySpec {
	spec := admissionv1.ValidatingAdmissionPolicySpec{MatchConstraints: &admissionv1.MatchResources{
		ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}}},
	}}
	for _, field := range [][2]string{
		{"labels", "{}"}, {"annotations", "{}"}, {"ownerReferences", "[]"}, {"finalizers", "[]"},
	} {
		for _, side := range [][2]string{{"old", "oldObject"}, {"new", "object"}} {
			spec.Variables = append(spec.Variables, admissionv1.Variable{
				Name: side[0] + "_" + field[0], Expression: fmt.Sprintf("%s.metadata.?%s.orValue(%s)", side[1], field[0], field[1]),
			})
		}
	}
	for _, rule := range [][2]string{
		{"object.spec == oldObject.spec", "its spec"},
		{"variables.new_finalizers == variables.old_finalizers", "its finalizers"},
		{unchangedBut("labels", plan.HashLabels...), "any label but " + strings.Join(plan.HashLabels, " and ")},
		{
			unchangedBut("annotations", plan.ReleasedAnnotation, plan.SurgeFailedAnnotation, plan.HoldAnnotation),
			"annotations other than its own",
		},
		{ownersRule, "its owners, except to release it from its ReplicaSet to a Deployment or Rollout, and to give it back"},
	} {
		spec.Validations = append(spec.Validations, admissionv1.Validation{
			Expression: rule[0], Message: "of a pod, lifeboat may not change " + rule[1],
			Reason: new(metav1.StatusReasonForbidden),
		})
	}
	return spec
}

func unchangedBut(field string, keys ...string) string {
	const kept = "variables.%[1]s_%[3]s.all(k, k in ['%[4]s']" +
		" || k in variables.%[2]s_%[3]s && variables.%[2]s_%[3]s[k] == variables.%[1]s_%[3]s[k])"
	free := strings.Join(keys, "', '")
	return fmt.Sprintf(kept, "old", "new", field, free) + " && " + fmt.Sprintf(kept, "new", "old", field, free)
}
