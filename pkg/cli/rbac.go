package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// objectName is that of everything that rbac prints.
const objectName = "lifeboat"

func newRBAC() *cobra.Command {
	var policy, account bool
	command := &cobra.Command{
		Use:               "rbac",
		Short:             "Print the role that the functions need in each cluster, and the policy that confines it",
		Example:           "  lifeboat rbac | kubectl apply -f -",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			objects := rbacObjects(account)
			if policy {
				objects = append(objects, admissionObjects()...)
			}
			for _, object := range objects {
				manifest, err := yaml.Marshal(object)
				if err != nil {
					return err
				}
				if _, err := fmt.Fprintf(command.OutOrStdout(), "---\n%s", manifest); err != nil {
					return err
				}
			}
			return nil
		},
	}
	command.Flags().BoolVar(&policy, "admission-policy", true, "confine lifeboat's patches of pods; needs Kubernetes 1.30")
	command.Flags().BoolVar(&account, "service-account", false,
		"add the account kube-system/lifeboat and its token, for a cluster that is not EKS")
	return command
}

func rbacObjects(withAccount bool) []runtime.Object {
	version, meta := rbacv1.SchemeGroupVersion.String(), metav1.ObjectMeta{Name: objectName}
	bind := func(name string, subject rbacv1.Subject) runtime.Object {
		return &rbacv1.ClusterRoleBinding{
			TypeMeta:   metav1.TypeMeta{APIVersion: version, Kind: "ClusterRoleBinding"},
			ObjectMeta: metav1.ObjectMeta{Name: name},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: objectName},
			Subjects:   []rbacv1.Subject{subject},
		}
	}
	objects := []runtime.Object{
		&rbacv1.ClusterRole{
			TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ClusterRole"}, ObjectMeta: meta, Rules: kube.Rules(),
		},
		bind(objectName, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: topology.KubernetesGroup}),
	}
	if !withAccount {
		return objects
	}
	meta.Namespace = metav1.NamespaceSystem
	token := &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: meta,
		Type: corev1.SecretTypeServiceAccountToken,
	}
	metav1.SetMetaDataAnnotation(&token.ObjectMeta, corev1.ServiceAccountNameKey, objectName)
	// With a binding of its own, the account keeps its rights when an upgrade leaves out the flag.
	return append(objects,
		&corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: meta}, token,
		bind(objectName+"-service-account",
			rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: meta.Namespace, Name: objectName}))
}
