package plan

import (
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
