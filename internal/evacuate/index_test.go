package evacuate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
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
	var budgets []budget
	for i := range 100 {
		selector := []*metav1.LabelSelector{nil, {MatchLabels: labels()}, {MatchLabels: labels(), MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "key-0", Operator: metav1.LabelSelectorOpDoesNotExist},
		}}}[i%3]
		pods = append(pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: labels()}})
		budgets = append(budgets, budget{name: fmt.Sprintf("%03d", i), selector: parseSelector(selector), requires: requiredLabel(selector)})
	}

	x := newIndex(budgets, pods)

	for _, pod := range pods {
		want := slices.DeleteFunc(slices.Clone(budgets), func(b budget) bool { return !b.covers(pod) })
		if got := x.covering(pod); !slices.EqualFunc(got, want, func(a, b budget) bool { return a.name == b.name }) {
			t.Errorf("a pod with %v has %d budgets, want %d", pod.Labels, len(got), len(want))
		}
	}
	for _, b := range budgets {
		if got, want := x.podsOf(b), matching(pods, b.covers); !slices.Equal(got, want) {
			t.Errorf("%v has %d pods, want %d", b.selector, len(got), len(want))
		}
	}
}
