package cli

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// admissionObjects take back what RBAC cannot: the right to patch a pod is also the right to change its image.
func admissionObjects() []runtime.Object {
	version, meta := admissionv1.SchemeGroupVersion.String(), metav1.ObjectMeta{Name: objectName}
	isLifeboat := fmt.Sprintf(
		"'%s' in request.userInfo.groups || request.userInfo.username == 'system:serviceaccount:%s:%s'",
		topology.KubernetesGroup, metav1.NamespaceSystem, objectName)
	spec := kube.AdmissionPolicy()
	spec.FailurePolicy = new(admissionv1.Fail)
	spec.MatchConditions = []admissionv1.MatchCondition{{Name: "is-lifeboat", Expression: isLifeboat}}
	return []runtime.Object{
		&admissionv1.ValidatingAdmissionPolicy{
			TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicy"}, ObjectMeta: meta, Spec: spec,
		},
		&admissionv1.ValidatingAdmissionPolicyBinding{
			TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ValidatingAdmissionPolicyBinding"}, ObjectMeta: meta,
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName: objectName, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			},
		},
	}
}
