package evacuate

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func selecting(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func TestScopeWidensToEveryPodThatIsToMove(t *testing.T) {
	of := func(kind string, labels ...string) []*corev1.Pod {
		pod := adopt(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}}}, kind)
		if kind == "ReplicaSet" {
			pod.Labels[hashLabel] = "abc"
		}
		for i := 0; i < len(labels); i += 2 {
			pod.Labels[labels[i]] = labels[i+1]
		}
		return []*corev1.Pod{pod}
	}
	web := of("ReplicaSet", "app", "web")
	var many [][]*corev1.Pod
	for i := range mostValues + 1 {
		many = append(many, of("ReplicaSet", "app", fmt.Sprint(i)))
	}
	for name, tc := range map[string]struct {
		nodes [][]*corev1.Pod
		want  string
	}{
		"two nodes":                {[][]*corev1.Pod{web, of("StatefulSet", "app", "db")}, "app in (db,web)"},
		"the recommended label":    {[][]*corev1.Pod{of("ReplicaSet", "app", "a", "app.kubernetes.io/name", "b")}, "app.kubernetes.io/name in (b)"},
		"a pod that stays":         {[][]*corev1.Pod{web, of("DaemonSet")}, "app in (web)"},
		"a kind that is not read":  {[][]*corev1.Pod{web, of("Job", "app", "batch"), web}, ""},
		"no label":                 {[][]*corev1.Pod{of("ReplicaSet"), web}, ""},
		"two conventions":          {[][]*corev1.Pod{web, of("ReplicaSet", "k8s-app", "dns")}, ""},
		"too many for one request": {many, ""},
	} {
		e := New(nil)
		for _, pods := range tc.nodes {
			e.scopes.include(pods)
		}
		if got := e.scopes.of("").options.LabelSelector; got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestScopeIsNotTrustedWhereAPodOutsideCouldMatter(t *testing.T) {
	budget := func(selector *metav1.LabelSelector) func(*world) {
		return func(w *world) { w.addBudget("b", policyv1.PodDisruptionBudgetSpec{Selector: selector}) }
	}
	for name, tc := range map[string]struct {
		change func(*world)
		want   bool
	}{
		"its own budget":                {budget(selecting("app", "web")), true},
		"another application's budget":  {budget(selecting("app", "db")), true},
		"a budget over all":             {budget(nil), false},
		"a budget over a tier":          {budget(selecting("tier", "front")), false},
		"a Deployment without a label":  {func(w *world) { w.deployments = nil }, false},
		"a Deployment selecting a tier": {func(w *world) { w.spec().Selector = selecting("tier", "front") }, false},
		"a Job's pod with the label":    {func(w *world) { adopt(w.add("job", "other"), "Job") }, false},
	} {
		w := newWorld(t, 1, "leaving")
		w.spec().Selector, w.pod("a").Labels["tier"] = selecting("app", "web"), "front"
		within := scopeOf(w.pods)
		if tc.change(w); within.isWholeIn(newSurvey(w.listing)) != tc.want {
			t.Errorf("%s: want %v", name, tc.want)
		}
	}
}
