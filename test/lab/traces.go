package lab

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WrittenByLifeboat goes by the API server's own record of who has set which field.
func WrittenByLifeboat(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool {
		return f.Manager == "lifeboat"
	})
}

// MarksOf lists what a drain has put on a node.
func MarksOf(node *corev1.Node) (marks []string) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(node.Labels)), maps.Keys(node.Annotations))
	for _, taint := range node.Spec.Taints {
		keys = append(keys, taint.Key)
	}
	for _, key := range keys {
		if strings.HasPrefix(key, "lifeboat/") && !strings.HasPrefix(key, "lifeboat/reserv") ||
			key == corev1.LabelNodeExcludeBalancers {
			marks = append(marks, key)
		}
	}
	return marks
}
