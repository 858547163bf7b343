package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestAGrantHoldsOnlyForItsPodAndWhileTheBudgetIsMet(t *testing.T) {
	for name, tc := range map[string]struct {
		granted string
		age     time.Duration
		healthy int32
		want    bool
	}{
		"its own":                  {"a", time.Second, 2, true},
		"a sibling's":              {"b", time.Second, 2, false},
		"a predecessor's":          {"a", 0, 2, false},
		"a sibling has since died": {"a", time.Second, 1, false},
	} {
		w := newWorld(t, 1, "leaving")
		w.addPDB("b", policyv1.PodDisruptionBudgetSpec{MinAvailable: one})
		pod := w.pod("a")
		w.PDBs[0].Status = policyv1.PodDisruptionBudgetStatus{
			DisruptedPods:  map[string]metav1.Time{tc.granted: {Time: pod.CreationTimestamp.Add(tc.age)}},
			CurrentHealthy: tc.healthy, DesiredHealthy: 2,
		}
		if got := w.plannerOf(pod).isEvictionGranted(pod); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestCaveatNamesABudgetOnlyIfTheEvictionAPIWouldRefuse(t *testing.T) {
	half := new(intstr.FromString("50%"))
	unready := func(pod *corev1.Pod) { pod.Status.Conditions = nil }
	bare := func(pod *corev1.Pod) { pod.OwnerReferences = nil }
	for name, tc := range map[string]struct {
		budget  policyv1.PodDisruptionBudgetSpec
		change  func(*corev1.Pod)
		refused bool
	}{
		"not Ready, with too few healthy": {policyv1.PodDisruptionBudgetSpec{MinAvailable: one}, unready, true},
		"not Ready, and always allowed": {
			policyv1.PodDisruptionBudgetSpec{MinAvailable: one, UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow)},
			unready, false,
		},
		"no controller, and a number":       {policyv1.PodDisruptionBudgetSpec{MinAvailable: one}, bare, false},
		"no controller, and a percentage":   {policyv1.PodDisruptionBudgetSpec{MinAvailable: half}, bare, true},
		"no controller, and maxUnavailable": {policyv1.PodDisruptionBudgetSpec{MaxUnavailable: one}, bare, true},
	} {
		w := newWorld(t, 0, "leaving", "staying")
		w.addPDB("b", tc.budget)
		for _, pod := range w.Pods {
			tc.change(pod)
		}
		if step := w.stepOf("a"); step.Verb != Evict || (step.Caveat != "") != tc.refused {
			t.Errorf("%s: got %s (%s), with the caveat %q", name, step.Verb, step.Reason, step.Caveat)
		}
	}
}
