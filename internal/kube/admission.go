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

// isReleased is true of the pod as it was before the request. It needs no variable, so a match condition may use it.
const isReleased = "'" + plan.ReleasedAnnotation + "' in oldObject.metadata.?annotations.orValue({})" +
	" && oldObject.metadata.?ownerReferences.orValue([]).all(o, !o.?controller.orValue(false) || " + isWorkload + ")"

// karpenterRule keeps an owner's "true" from lifeboat, and lifeboat from writing one, which would never lapse.
const karpenterRule = "variables.new_annotations[?'" + plan.KarpenterAnnotation + "'] == variables.old_annotations[?'" +
	plan.KarpenterAnnotation + "'] || [variables.old_annotations, variables.new_annotations].all(a, !('" +
	plan.KarpenterAnnotation + "' in a) || '" + plan.HoldAnnotation + "' in a && a['" + plan.KarpenterAnnotation +
	"'].matches('^[0-9]+s$'))"

const isReadiness = "c.type in ['Ready', 'ContainersReady']"

// PatchPolicy admits the patches of pods that plan makes, and no others.
func PatchPolicy() admissionv1.ValidatingAdmissionPolicySpec {
	withdrawn := "'" + plan.WithdrawnAnnotation + "'"
	return confine("pods", [][2]string{
		{"object.spec == oldObject.spec", "its spec"},
		{"variables.new_finalizers == variables.old_finalizers", "its finalizers"},
		{unchangedBut("labels", plan.HashLabels...), "any label but " + strings.Join(plan.HashLabels, " and ")},
		{
			unchangedBut("annotations", plan.ReleasedAnnotation, plan.SurgeFailedAnnotation, plan.HoldAnnotation,
				plan.WithdrawnAnnotation, plan.KarpenterAnnotation),
			"annotations other than its own",
		},
		{karpenterRule, plan.KarpenterAnnotation + ", except as a number of seconds beside a hold"},
		{
			fmt.Sprintf("!(%s in variables.new_annotations) || "+
				"variables.new_annotations[?%[1]s] == variables.old_annotations[?%[1]s]", withdrawn),
			plan.WithdrawnAnnotation + ", except to remove it",
		},
		{ownersRule, "its owners, except to release it from its ReplicaSet to a Deployment or Rollout, and to give it back"},
	})
}

// StatusPolicy admits the withdrawal of a released pod. A patch of the status could change most of its metadata too.
func StatusPolicy() admissionv1.ValidatingAdmissionPolicySpec {
	const others = "variables.%s_status.?conditions.orValue([]).filter(c, !(" + isReadiness + "))"
	spec := confine("pods/status", [][2]string{
		{isReleased, "its status, unless it is released"},
		{"variables.new_finalizers == variables.old_finalizers", "its finalizers"},
		{"variables.new_labels == variables.old_labels", "any label with its status"},
		{unchangedBut("annotations", plan.WithdrawnAnnotation), "annotations other than " + plan.WithdrawnAnnotation},
		{unchangedBut("status", "conditions"), "its status, apart from two conditions"},
		{fmt.Sprintf(others, "new") + " == " + fmt.Sprintf(others, "old"), "its status, apart from two conditions"},
		{
			"variables.new_status.?conditions.orValue([]).filter(c, " + isReadiness + ").map(c, c.type + c.status)" +
				" in [['ReadyFalse', 'ContainersReadyFalse'], ['ContainersReadyFalse', 'ReadyFalse']]",
			"Ready and ContainersReady, except both to False",
		},
	})
	spec.Variables = append(spec.Variables,
		admissionv1.Variable{Name: "old_status", Expression: "dyn(oldObject.status)"},
		admissionv1.Variable{Name: "new_status", Expression: "dyn(object.status)"})
	return spec
}

// KeepOutPolicy keeps the kubelet from making a withdrawn pod Ready again, as it would within 10 s.
func KeepOutPolicy() admissionv1.ValidatingAdmissionPolicySpec {
	return admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: updatesOf("pods/status"),
		// It sees every kubelet's reports, and must never be what holds those up.
		FailurePolicy: new(admissionv1.Ignore),
		MatchConditions: []admissionv1.MatchCondition{{
			Name: "is-withdrawn",
			Expression: "'" + plan.WithdrawnAnnotation + "' in oldObject.metadata.?annotations.orValue({})" +
				" && !has(oldObject.metadata.deletionTimestamp) && " + isReleased,
		}},
		Validations: []admissionv1.Validation{{
			Expression: "!object.status.?conditions.orValue([]).exists(c, " + isReadiness + " && c.status == 'True')",
			Message:    "lifeboat has withdrawn the pod, which is not Ready while it has " + plan.WithdrawnAnnotation,
			Reason:     new(metav1.StatusReasonForbidden),
		}},
	}
}

// confine takes pairs of an expression, and what it keeps lifeboat from changing.
func confine(resource string, rules [][2]string) admissionv1.ValidatingAdmissionPolicySpec {
	spec := admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: updatesOf(resource), FailurePolicy: new(admissionv1.Fail),
	}
	for _, field := range [][2]string{
		{"labels", "{}"}, {"annotations", "{}"}, {"ownerReferences", "[]"}, {"finalizers", "[]"},
	} {
		for _, side := range [][2]string{{"old", "oldObject"}, {"new", "object"}} {
			spec.Variables = append(spec.Variables, admissionv1.Variable{
				Name: side[0] + "_" + field[0], Expression: fmt.Sprintf("%s.metadata.?%s.orValue(%s)", side[1], field[0], field[1]),
			})
		}
	}
	for _, rule := range rules {
		spec.Validations = append(spec.Validations, admissionv1.Validation{
			Expression: rule[0], Message: "of a pod, lifeboat may not change " + rule[1],
			Reason: new(metav1.StatusReasonForbidden),
		})
	}
	return spec
}

func updatesOf(resource string) *admissionv1.MatchResources {
	return &admissionv1.MatchResources{
		ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
		}}},
	}
}

func unchangedBut(field string, keys ...string) string {
	const kept = "variables.%[1]s_%[3]s.all(k, k in ['%[4]s']" +
		" || k in variables.%[2]s_%[3]s && variables.%[2]s_%[3]s[k] == variables.%[1]s_%[3]s[k])"
	free := strings.Join(keys, "', '")
	return fmt.Sprintf(kept, "old", "new", field, free) + " && " + fmt.Sprintf(kept, "new", "old", field, free)
}
