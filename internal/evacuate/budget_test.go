package evacuate

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAGrantHoldsOnlyForItsPodAndWhileTheBudgetIsMet(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db-0", CreationTimestamp: metav1.Unix(1e9, 0)}}
	for name, tc := range map[string]struct {
		granted string
		age     time.Duration
		healthy int32
		want    bool
	}{
		"its own":                  {"db-0", time.Second, 2, true},
		"a sibling's":              {"db-1", time.Second, 2, false},
		"a predecessor's":          {"db-0", 0, 2, false},
		"a sibling has since died": {"db-0", time.Second, 1, false},
	} {
		b := budget{status: policyv1.PodDisruptionBudgetStatus{
			DisruptedPods: map[string]metav1.Time{tc.granted: {Time: pod.CreationTimestamp.Add(tc.age)}}, CurrentHealthy: tc.healthy, DesiredHealthy: 2,
		}}
		if got := b.hasGranted(pod); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
