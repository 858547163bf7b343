package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/evacuate"
)

const roleName = "lifeboat"

func newRBAC() *cobra.Command {
	return &cobra.Command{
		Use:     "rbac",
		Short:   "Print the ClusterRole and binding that the functions need in each cluster",
		Example: "  lifeboat rbac | kubectl apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			for _, object := range rbacObjects() {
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
}

func rbacObjects() []runtime.Object {
	version, meta := rbacv1.SchemeGroupVersion.String(), metav1.ObjectMeta{Name: roleName}
	return []runtime.Object{
		&rbacv1.ClusterRole{
			TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ClusterRole"}, ObjectMeta: meta,
			Rules: evacuate.Rules(),
		},
		&rbacv1.ClusterRoleBinding{
			TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "ClusterRoleBinding"}, ObjectMeta: meta,
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: roleName},
			Subjects: []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: topology.KubernetesGroup}},
		},
	}
}
