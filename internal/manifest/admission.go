package manifest

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// isLifeboat is true, in CEL, of a request from the functions or from `lifeboat serve`.
var isLifeboat = fmt.Sprintf(
	"'%s' in request.userInfo.groups || request.userInfo.username in ['%[2]s%[3]s', '%[2]s%[4]s']",
	topology.KubernetesGroup, "system:serviceaccount:"+Namespace+":", name, ServeName)

// AdmissionPolicy takes back what RBAC cannot: the right to patch a pod is also the right to change its image,
// and that to patch its status is also the right to change its address. It also keeps a withdrawn pod out.
func AdmissionPolicy() []runtime.Object {
	patches, status := kube.PatchPolicy(), kube.StatusPolicy()
	patches.MatchConditions = []admissionv1.MatchCondition{{Name: "is-lifeboat", Expression: isLifeboat}}
	status.MatchConditions = patches.MatchConditions
	return slices.Concat(
		enforce(name, patches), enforce(name+"-status", status), enforce(name+"-withdrawn", kube.KeepOutPolicy()))
}

func enforce(name string, spec admissionv1.ValidatingAdmissionPolicySpec) []runtime.Object {
	meta := metav1.ObjectMeta{Name: name}
	return []runtime.Object{
		&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: spec},
		&admissionv1.ValidatingAdmissionPolicyBinding{
			ObjectMeta: meta,
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
			},
		},
	}
}
