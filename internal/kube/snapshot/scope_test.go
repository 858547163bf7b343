package snapshot

import (
	"fmt"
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
	if pod.UID = types.UID("pod of " + kind); kind == "ReplicaSet" {
		pod.Labels[plan.HashLabel] = "abc"
	}
	for i := 0; i < len(labels); i += 2 {
		pod.Labels[labels[i]] = labels[i+1]
	}
	return pod
}

func TestScopeWidensToEveryPodThatIsToMove(t *testing.T) {
	of := func(kind string, labels ...string) []*corev1.Pod { return []*corev1.Pod{podOf(kind, labels...)} }
	web := of("ReplicaSet", "app", "web")
	var many [][]*corev1.Pod
	for i := range mostValues + 1 {
		many = append(many, of("ReplicaSet", "app", fmt.Sprint(i)))
	}
	for name, tc := range map[string]struct {
		nodes [][]*corev1.Pod
		want  string
	}{
		"two nodes": {[][]*corev1.Pod{web, of("StatefulSet", "app", "db")}, "app in (db,web)"},
		"the recommended label": {
			[][]*corev1.Pod{of("ReplicaSet", "app", "a", "app.kubernetes.io/name", "b")}, "app.kubernetes.io/name in (b)",
		},
		"a pod that stays":         {[][]*corev1.Pod{web, of("DaemonSet")}, "app in (web)"},
		"a kind that is not read":  {[][]*corev1.Pod{web, of("Job", "app", "batch"), web}, ""},
		"no label":                 {[][]*corev1.Pod{of("ReplicaSet"), web}, ""},
		"two conventions":          {[][]*corev1.Pod{web, of("ReplicaSet", "k8s-app", "dns")}, ""},
		"too many for one request": {many, ""},
	} {
		c := Once(t.Context(), nil)
		for _, pods := range tc.nodes {
			c.track(pods)
		}
		within := c.namespaces[""].scope
		if got := oneOf(within.key(), within[within.key()]).LabelSelector; got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestScopeIsNotTrustedWhereAPodOutsideCouldMatter(t *testing.T) {
	budget := func(selector *metav1.LabelSelector) func(*plan.Objects) {
		return func(o *plan.Objects) {
			o.PDBs = []policyv1.PodDisruptionBudget{{Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector}}}
		}
	}
	for name, tc := range map[string]struct {
		change func(*plan.Objects)
		want   bool
	}{
		"its own budget":               {budget(selecting("app", "web")), true},
		"another application's budget": {budget(selecting("app", "db")), true},
		"a budget over all":            {budget(&metav1.LabelSelector{}), false},
		"a budget over a tier":         {budget(selecting("tier", "front")), false},
		"a Deployment without a label": {func(o *plan.Objects) { o.Deployments = nil }, false},
		"a Deployment selecting a tier": {func(o *plan.Objects) {
			o.Deployments[0].Spec.Selector = selecting("tier", "front")
		}, false},
		"a Job's pod with the label": {func(o *plan.Objects) {
			o.Pods = append(o.Pods, podOf("Job", "app", "web"))
		}, false},
	} {
		o := plan.Objects{
			Pods:        []*corev1.Pod{podOf("ReplicaSet", "app", "web", "tier", "front")},
			ReplicaSets: []*appsv1.ReplicaSet{{ObjectMeta: ownedBy("Deployment")}},
			Deployments: []*appsv1.Deployment{{ObjectMeta: metav1.ObjectMeta{UID: "Deployment"}}},
		}
		o.ReplicaSets[0].UID, o.ReplicaSets[0].Spec.Selector = "ReplicaSet", selecting(plan.HashLabel, "abc")
		o.Deployments[0].Spec.Selector = selecting("app", "web")
		within := scope(nil).with(o.Pods[0])
		if tc.change(&o); within.isWholeIn(plan.NewNamespace(o)) != tc.want {
			t.Errorf("%s: want %v", name, tc.want)
		}
	}
}
