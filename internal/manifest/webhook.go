package manifest

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Webhook has the API server ask the function at that URL. The authority is nil for a public one.
func Webhook(url string, authority []byte) []runtime.Object {
	return append(flowControl(), webhook(name, admissionv1.WebhookClientConfig{URL: &url, CABundle: authority}))
}

func webhook(name string, client admissionv1.WebhookClientConfig) *admissionv1.ValidatingWebhookConfiguration {
	evictions := admissionv1.Rule{
		APIGroups: []string{""}, APIVersions: []string{"v1"},
		Resources: []string{"pods/eviction"},
	}
	return &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:         "evictions.lifeboat-k8s.github.io",
			ClientConfig: client,
			Rules: []admissionv1.RuleWithOperations{
				{Operations: []admissionv1.OperationType{admissionv1.Create}, Rule: evictions},
			},
			NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: plan.WebhookOptOut, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"false"}},
			}},
			// lifeboat's own dry run is doctor's.
			MatchConditions: []admissionv1.MatchCondition{
				{Name: "is-another-drainer", Expression: "request.?dryRun.orValue(false) || !(" + isLifeboat + ")"},
			},
			FailurePolicy:           new(admissionv1.Ignore),
			TimeoutSeconds:          new(int32(topology.WebhookTimeout.Seconds())),
			SideEffects:             new(admissionv1.SideEffectClassNoneOnDryRun),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}

// flowControl gives lifeboat a priority level of its own. An eviction keeps its seat while the webhook is asked,
// so in a shared level many at once would leave none for the webhook's own requests.
// https://kubernetes.io/docs/concepts/cluster-administration/flow-control/#recursive-server-scenarios
func flowControl() []runtime.Object {
	// That of the accounts in kube-system is 900, and the lower one wins.
	const precedence = 850
	meta, all := metav1.ObjectMeta{Name: name}, []string{"*"}
	subjects := []flowcontrolv1.Subject{
		{Kind: flowcontrolv1.SubjectKindGroup, Group: &flowcontrolv1.GroupSubject{Name: topology.KubernetesGroup}},
	}
	for _, account := range []string{name, ServeName} {
		subjects = append(subjects, flowcontrolv1.Subject{
			Kind:           flowcontrolv1.SubjectKindServiceAccount,
			ServiceAccount: &flowcontrolv1.ServiceAccountSubject{Namespace: Namespace, Name: account},
		})
	}
	return []runtime.Object{
		&flowcontrolv1.PriorityLevelConfiguration{ObjectMeta: meta, Spec: flowcontrolv1.PriorityLevelConfigurationSpec{
			Type: flowcontrolv1.PriorityLevelEnablementLimited,
			Limited: &flowcontrolv1.LimitedPriorityLevelConfiguration{
				NominalConcurrencyShares: new(int32(40)), LendablePercent: new(int32(50)),
				LimitResponse: flowcontrolv1.LimitResponse{
					Type:    flowcontrolv1.LimitResponseTypeQueue,
					Queuing: &flowcontrolv1.QueuingConfiguration{Queues: 64, HandSize: 6, QueueLengthLimit: 200},
				},
			},
		}},
		&flowcontrolv1.FlowSchema{ObjectMeta: meta, Spec: flowcontrolv1.FlowSchemaSpec{
			PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: name},
			MatchingPrecedence:         precedence,
			DistinguisherMethod: &flowcontrolv1.FlowDistinguisherMethod{
				Type: flowcontrolv1.FlowDistinguisherMethodByUserType,
			},
			Rules: []flowcontrolv1.PolicyRulesWithSubjects{{
				Subjects: subjects,
				ResourceRules: []flowcontrolv1.ResourcePolicyRule{
					{Verbs: all, APIGroups: all, Resources: all, Namespaces: all, ClusterScope: true},
				},
			}},
		}},
	}
}
