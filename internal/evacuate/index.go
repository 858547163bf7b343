package evacuate

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type label struct{ key, value string }

// An index spares a survey from holding every pod against every budget, which would be most of the work of a large drain.
type index struct {
	// budgets are filed under one label that they require, or else under the zero label.
	budgets map[label][]budget
	// pods are filed under their labels that some budget is, and all under the zero label.
	pods func() map[label][]*corev1.Pod
}

func newIndex(budgets []budget, pods []*corev1.Pod) index {
	filed := map[label][]budget{}
	for _, b := range budgets {
		filed[b.requires] = append(filed[b.requires], b)
	}
	return index{filed, sync.OnceValue(func() map[label][]*corev1.Pod {
		byLabel := map[label][]*corev1.Pod{{}: pods}
		for _, pod := range pods {
			for key, value := range pod.Labels {
				if l := (label{key, value}); filed[l] != nil {
					byLabel[l] = append(byLabel[l], pod)
				}
			}
		}
		return byLabel
	})}
}

// covering lists a pod's budgets, by name.
func (x index) covering(pod *corev1.Pod) []budget {
	found := slices.Clone(x.budgets[label{}])
	for key, value := range pod.Labels {
		found = append(found, x.budgets[label{key, value}]...)
	}
	found = slices.DeleteFunc(found, func(b budget) bool { return !b.covers(pod) })
	slices.SortFunc(found, func(a, b budget) int { return cmp.Compare(a.name, b.name) })
	return found
}

func (x index) podsOf(b budget) []*corev1.Pod { return matching(x.pods()[b.requires], b.covers) }

// requiredLabel picks the one that is likeliest to be rare: the last by key, as app.kubernetes.io/name is of its kind.
func requiredLabel(selector *metav1.LabelSelector) (required label) {
	if selector != nil {
		for key, value := range selector.MatchLabels {
			if key > required.key {
				required = label{key, value}
			}
		}
	}
	return required
}
