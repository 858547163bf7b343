package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestIndexFindsWhatHoldingEveryPodAgainstEveryBudgetWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	labels := func() map[string]string {
		drawn := map[string]string{}
		for range random.IntN(4) {
			drawn[fmt.Sprint("key-", random.IntN(3))] = []string{"", "a", "b"}[random.IntN(3)]
		}
		return drawn
	}
	var pods []*corev1.Pod
	var w world
	for i := range 100 {
		selector := []*metav1.LabelSelector{
			nil,
			{MatchLabels: labels()},
			{MatchLabels: labels(), MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: "key-0", Operator: metav1.LabelSelectorOpDoesNotExist},
			}},
		}[i%3]
		pods = append(pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: labels()}})
		w.addPDB(fmt.Sprintf("%03d", i), policyv1.PodDisruptionBudgetSpec{})
		w.PDBs[i].Spec.Selector = selector
	}

	index := newPDBIndex(w.PDBs, pods, nil)
	budgets := slices.Concat(slices.Collect(maps.Values(index))...)
	slices.SortFunc(budgets, func(a, b *pdb) int { return cmp.Compare(a.Name, b.Name) })
	if len(budgets) != len(w.PDBs) {
		t.Fatalf("%d of %d are in the index", len(budgets), len(w.PDBs))
	}

	for _, pod := range pods {
		want := slices.DeleteFunc(slices.Clone(budgets), func(b *pdb) bool { return !b.covers(pod) })
		if got := index.covering(pod); !slices.Equal(got, want) {
			t.Errorf("a pod with %v has %d budgets, want %d", pod.Labels, len(got), len(want))
		}
	}
	for _, b := range budgets {
		if got, want := b.pods(), matching(pods, b.covers); !slices.Equal(got, want) {
			t.Errorf("%v has %d pods, want %d", b.selector, len(got), len(want))
		}
	}
}
