package snapshot

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

func selecting(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func ownedBy(kind string) metav1.ObjectMeta {
	owner := metav1.OwnerReference{Kind: kind, UID: types.UID(kind), Controller: new(true)}
	return metav1.ObjectMeta{Labels: map[string]string{}, OwnerReferences: []metav1.OwnerReference{owner}}
}

func podOf(kind string, labels ...string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: ownedBy(kind)}
	pod.GenerateName = "shop-web-abcdefghij-"
	if pod.UID = types.UID("pod of " + kind); kind == "ReplicaSet" {
		pod.Labels[plan.HashLabel] = "abcdefghij"
	}
	for i := 0; i < len(labels); i += 2 {
		pod.Labels[labels[i]] = labels[i+1]
	}
	return pod
}

func selectorsOf(c *Cache) (selectors []string) {
	for _, p := range c.namespaces[""].scope.toRead() {
		selectors = append(selectors, p.options().LabelSelector)
	}
	return selectors
}

func TestScopeWidensToEveryPodThatIsToMove(t *testing.T) {
	web := podOf("ReplicaSet", "app", "web")
	for name, tc := range map[string]struct {
		pods []*corev1.Pod
		want []string
	}{
		"two applications": {[]*corev1.Pod{web, podOf("StatefulSet", "app", "db")}, []string{"app in (db,web)"}},
		"the recommended label": {
			[]*corev1.Pod{podOf("ReplicaSet", "app", "a", "app.kubernetes.io/name", "b")},
			[]string{"app.kubernetes.io/name in (b)"},
		},
		"a pod that stays": {[]*corev1.Pod{web, podOf("DaemonSet")}, []string{"app in (web)"}},
		"no label":         {[]*corev1.Pod{podOf("ReplicaSet"), web}, []string{""}},
		"labels of its own": {
			[]*corev1.Pod{podOf("ReplicaSet", "env", "production", "service", "shop-web", "team", "shop")},
			[]string{"service in (shop-web)"},
		},
		"two conventions": {
			[]*corev1.Pod{web, podOf("ReplicaSet", "k8s-app", "dns")}, []string{"app in (web)", "k8s-app in (dns)"},
		},
	} {
		c := Once(t.Context(), nil)
		if c.track(tc.pods); !slices.Equal(selectorsOf(c), tc.want) {
			t.Errorf("%s: got %q, want %q", name, selectorsOf(c), tc.want)
		}
	}
}

func TestScopeIsReadInPartsUntilTheWholeIsCheaper(t *testing.T) {
	c := Once(t.Context(), nil)
	for i := range mostValues * mostParts {
		c.track([]*corev1.Pod{podOf("ReplicaSet", "app", fmt.Sprint(i))})
	}
	if got := len(selectorsOf(c)); got != mostParts {
		t.Errorf("it has %d parts", got)
	}
	if c.track([]*corev1.Pod{podOf("ReplicaSet", "app", "more")}); !slices.Equal(selectorsOf(c), []string{""}) {
		t.Errorf("it has %d parts, want the whole namespace", len(selectorsOf(c)))
	}
}

func TestScopeWidensToEveryPodThatCouldMatter(t *testing.T) {
	budget := func(selector *metav1.LabelSelector) func(*plan.Objects) {
		return func(o *plan.Objects) {
			o.PDBs = []policyv1.PodDisruptionBudget{{Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector}}}
		}
	}
	tiers := func(operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: operator, Values: values}},
		}
	}
	sibling := func(kind string) func(*plan.Objects) {
		return func(o *plan.Objects) { o.Pods = append(o.Pods, podOf(kind, "app", "web")) }
	}
	own, tier, whole := []string{"app in (web)"}, []string{"app in (web)", "tier in (front)"}, []string{""}
	for name, tc := range map[string]struct {
		change func(*plan.Objects)
		want   []string
	}{
		"its own budget":               {budget(selecting("app", "web")), own},
		"another application's budget": {budget(selecting("app", "db")), own},
		"a budget over all":            {budget(&metav1.LabelSelector{}), whole},
		"a budget over a tier":         {budget(selecting("tier", "front")), tier},
		"a budget over two tiers":      {budget(tiers("In", "front", "back")), append(own, "tier in (back,front)")},
		"a budget over other tiers":    {budget(tiers("NotIn", "back")), whole},
		"a Deployment that is gone":    {func(o *plan.Objects) { o.Deployments = nil }, whole},
		"a Deployment selecting a tier": {func(o *plan.Objects) {
			o.Deployments[0].Spec.Selector = selecting("tier", "front")
		}, tier},
		"a Job's pod with the label":       {sibling("Job"), own},
		"an operator's pod with the label": {sibling("Kafka"), whole},
	} {
		o := plan.Objects{
			Pods:        []*corev1.Pod{podOf("ReplicaSet", "app", "web", "tier", "front")},
			ReplicaSets: []*appsv1.ReplicaSet{{ObjectMeta: ownedBy("Deployment")}},
			Deployments: []*appsv1.Deployment{{ObjectMeta: metav1.ObjectMeta{UID: "Deployment"}}},
		}
		o.ReplicaSets[0].UID, o.ReplicaSets[0].Spec.Selector = "ReplicaSet", selecting(plan.HashLabel, "abcdefghij")
		o.Deployments[0].Spec.Selector = selecting("app", "web")
		c := Once(t.Context(), nil)
		c.track(o.Pods)
		tc.change(&o)
		if plan.NewNamespace(o).EachSelector(c.namespaces[""].scope.cover); !slices.Equal(selectorsOf(c), tc.want) {
			t.Errorf("%s: got %q, want %q", name, selectorsOf(c), tc.want)
		}
	}
}
