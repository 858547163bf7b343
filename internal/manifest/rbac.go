package manifest

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Role gives lifeboat's rights to the group that the functions' access entries name.
func Role() []runtime.Object {
	group := rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: topology.KubernetesGroup}
	return []runtime.Object{clusterRole(name, kube.Rules()), bind(name, name, group)}
}

// ServiceAccount is how the functions sign in to a cluster that is not EKS.
func ServiceAccount() []runtime.Object {
	meta := metav1.ObjectMeta{Namespace: Namespace, Name: name}
	token := &corev1.Secret{ObjectMeta: meta, Type: corev1.SecretTypeServiceAccountToken}
	metav1.SetMetaDataAnnotation(&token.ObjectMeta, corev1.ServiceAccountNameKey, name)
	// With a binding of its own, the account keeps its rights when an upgrade leaves out the flag.
	return []runtime.Object{
		&corev1.ServiceAccount{ObjectMeta: meta}, token, bind(name+"-service-account", name, account(name)),
	}
}

func clusterRole(name string, rules []rbacv1.PolicyRule) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}
}

func bind(name, role string, subject rbacv1.Subject) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{subject},
	}
}

func account(name string) rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: name}
}
