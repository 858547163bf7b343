package snapshot

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// mostValues keeps a selector within what proxies take for a URL. Past it, narrowing would save little.
const mostValues = 256

// A scope is the part of a namespace that is read: the applications that have a pod to move. It has their names by
// each of plan.AppLabels that all those pods have. With no label left it is all of the namespace.
// Without one, each of many invocations would list and watch the whole of a large namespace.
type scope map[string]sets.Set[string]

// with widens a scope, which is nil at first. A workload of a kind that is not read cannot be narrowed down to.
func (s scope) with(pod *corev1.Pod) scope {
	wider := scope{}
	isRead := plan.HashOf(pod) != "" || plan.IsControlledBy(pod, "StatefulSet")
	for _, key := range plan.AppLabels {
		values, value := s[key], pod.Labels[key]
		if !isRead || value == "" || s != nil && values == nil {
			continue
		}
		if !values.Has(value) {
			values = values.Clone().Insert(value)
		}
		if values.Len() <= mostValues {
			wider[key] = values
		}
	}
	return wider
}

// key is empty for all of the namespace.
func (s scope) key() string {
	for _, key := range plan.AppLabels {
		if s[key] != nil {
			return key
		}
	}
	return ""
}

// isWholeIn is whether a read of the scope says of its pods all that one of the namespace would:
// every workload was found, and no workload, PodDisruptionBudget or placement rule can have a pod outside.
func (s scope) isWholeIn(found *plan.Namespace) bool {
	key := s.key()
	return key == "" || found.IsConfined(func(selector *metav1.LabelSelector) bool {
		return selector != nil && s[key].Has(selector.MatchLabels[key])
	})
}

func oneOf(key string, values sets.Set[string]) metav1.ListOptions {
	if key == "" || values.Len() > mostValues {
		return metav1.ListOptions{LabelSelector: key}
	}
	return metav1.ListOptions{LabelSelector: fmt.Sprintf("%s in (%s)", key, strings.Join(sets.List(values), ","))}
}
