package plan

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

type label struct{ key, value string }

// A pdbIndex spares holding every pod against every PodDisruptionBudget, which would be most of a large drain's work.
// Each is filed under one label that it requires, or else under the zero label.
type pdbIndex map[label][]*pdb

// A podIndex has the pods with each wanted label, and all under the zero label. It is made when it is first needed.
type podIndex func() map[label][]*corev1.Pod

func newPodIndex(pods []*corev1.Pod, isWanted func(label) bool) podIndex {
	return sync.OnceValue(func() map[label][]*corev1.Pod {
		byLabel := map[label][]*corev1.Pod{{}: pods}
		for _, pod := range pods {
			for key, value := range pod.Labels {
				if l := (label{key, value}); isWanted(l) {
					byLabel[l] = append(byLabel[l], pod)
				}
			}
		}
		return byLabel
	})
}

func newPDBIndex(budgets []policyv1.PodDisruptionBudget, pods []*corev1.Pod, healthOf func(*pdb) health) pdbIndex {
	index := pdbIndex{}
	podsByLabel := newPodIndex(pods, func(l label) bool { return index[l] != nil })
	for i := range budgets {
		b := &pdb{PodDisruptionBudget: &budgets[i], selector: placement.ParseSelector(budgets[i].Spec.Selector)}
		required := requiredLabel(b.Spec.Selector)
		b.pods = sync.OnceValue(func() []*corev1.Pod { return matching(podsByLabel()[required], b.covers) })
		b.health = sync.OnceValue(func() health { return healthOf(b) })
		index[required] = append(index[required], b)
	}
	return index
}

// covering lists a pod's PodDisruptionBudgets, by name.
func (index pdbIndex) covering(pod *corev1.Pod) []*pdb {
	found := slices.Clone(index[label{}])
	for key, value := range pod.Labels {
		found = append(found, index[label{key, value}]...)
	}
	found = slices.DeleteFunc(found, func(b *pdb) bool { return !b.covers(pod) })
	slices.SortFunc(found, func(a, b *pdb) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// requiredLabel picks the one that is likeliest to be rare: the last by key, as app.kubernetes.io/name is of its kind.
func requiredLabel(selector *metav1.LabelSelector) (required label) {
	for key, value := range ptr.Deref(selector, metav1.LabelSelector{}).MatchLabels {
		if key > required.key {
			required = label{key, value}
		}
	}
	return required
}
