package evacuate

import (
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Confinement admits the patches of pods that release.go makes, and no others.
func Confinement() admissionv1.ValidatingAdmissionPolicySpec {
	spec := admissionv1.ValidatingAdmissionPolicySpec{MatchConstraints: &admissionv1.MatchResources{
		ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}}},
	}}
	for _, field := range [][2]string{{"labels", "{}"}, {"annotations", "{}"}, {"ownerReferences", "[]"}, {"finalizers", "[]"}} {
		for _, side := range [][2]string{{"old", "oldObject"}, {"new", "object"}} {
			spec.Variables = append(spec.Variables, admissionv1.Variable{
				Name: side[0] + "_" + field[0], Expression: fmt.Sprintf("%s.metadata.?%s.orValue(%s)", side[1], field[0], field[1]),
			})
		}
	}
	for _, rule := range [][2]string{
		{"object.spec == oldObject.spec", "its spec"},
		{"variables.new_finalizers == variables.old_finalizers", "its finalizers"},
		{unchangedBut("labels", hashLabel), "any label but " + hashLabel},
		{unchangedBut("annotations", releasedAnnotation, surgeFailedAnnotation), "annotations other than its own"},
		{
			"variables.new_ownerReferences.all(o, o in variables.old_ownerReferences || o.apiVersion == 'apps/v1' && o.kind == 'Deployment' && !o.?controller.orValue(false))" +
				" && variables.old_ownerReferences.all(o, o in variables.new_ownerReferences || o.apiVersion == 'apps/v1' && o.kind in ['ReplicaSet', 'Deployment'])",
			"its owners, except to swap a ReplicaSet for a Deployment that does not control it",
		},
	} {
		spec.Validations = append(spec.Validations, admissionv1.Validation{
			Expression: rule[0], Message: "of a pod, lifeboat may not change " + rule[1], Reason: new(metav1.StatusReasonForbidden),
		})
	}
	return spec
}

func unchangedBut(field string, keys ...string) string {
	const kept = "variables.%[1]s_%[3]s.all(k, k in ['%[4]s'] || k in variables.%[2]s_%[3]s && variables.%[2]s_%[3]s[k] == variables.%[1]s_%[3]s[k])"
	free := strings.Join(keys, "', '")
	return fmt.Sprintf(kept, "old", "new", field, free) + " && " + fmt.Sprintf(kept, "new", "old", field, free)
}
