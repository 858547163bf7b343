package gate

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// isPinned is whether the pod asks for the node by name, and for none that stays. It need not run there now.
func (m Machine) isPinned(pod *corev1.Pod) bool {
	if !(plan.Policy{}).Moves(pod) {
		return false
	}
	if pod.Spec.NodeName == m.Node.Name && wasCreatedOnItsNode(pod) {
		return true
	}
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	allows := func(node *corev1.Node) bool {
		matches, _ := required.Match(node)
		return matches
	}
	isName := func(r corev1.NodeSelectorRequirement) bool { return hasNameOf(m.Node, r) }
	affinity := ptr.Deref(ptr.Deref(pod.Spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	isNamed := eachTermHas(affinity.RequiredDuringSchedulingIgnoredDuringExecution, m.Node, isName)
	for _, value := range pod.Spec.NodeSelector {
		isNamed = isNamed || slices.Contains(namesOf(m.Node), value)
	}
	return isNamed && allows(m.Node) && !slices.ContainsFunc(m.Staying, allows)
}

// wasCreatedOnItsNode tells a nodeName that the pod's creator wrote from the scheduler's, whose binding
// leaves no manager of that field. It holds for a controller of any kind.
func wasCreatedOnItsNode(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var fields struct {
			Spec struct {
				NodeName *struct{} `json:"f:nodeName"`
			} `json:"f:spec"`
		}
		return entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil &&
			fields.Spec.NodeName != nil
	})
}

// eachTermHas is whether the selector picks the node, and only by terms that have such a requirement.
func eachTermHas(
	selector *corev1.NodeSelector, node *corev1.Node, isWanted func(corev1.NodeSelectorRequirement) bool,
) (picks bool) {
	for _, term := range ptr.Deref(selector, corev1.NodeSelector{}).NodeSelectorTerms {
		if !selects(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}, node) {
			continue
		}
		if picks = slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), isWanted); !picks {
			return false
		}
	}
	return picks
}

func selects(selector *corev1.NodeSelector, node *corev1.Node) bool {
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(selector).Match(node)
	return matches
}

func hasNameOf(node *corev1.Node, r corev1.NodeSelectorRequirement) bool {
	return r.Operator == corev1.NodeSelectorOpIn &&
		slices.ContainsFunc(namesOf(node), func(name string) bool { return slices.Contains(r.Values, name) })
}

// namesOf has the values by which a label tells the node from all others, whatever its key.
func namesOf(node *corev1.Node) []string {
	short, _, _ := strings.Cut(node.Name, ".")
	names := []string{node.Name, short, node.Labels[corev1.LabelHostname], path.Base(node.Spec.ProviderID)}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
