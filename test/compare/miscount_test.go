package compare

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAnEvictionFromBeforeThePodWasCreatedExcusesADrainer(t *testing.T) {
	created := time.Now()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db-0", CreationTimestamp: metav1.NewTime(created)}}
	for name, c := range map[string]struct {
		evicted string
		after   time.Duration
		want    bool
	}{
		"its namesake's": {"db-0", -6 * time.Second, true},
		"its own":        {"db-0", time.Second, false},
		"a sibling's":    {"db-1", -6 * time.Second, false},
	} {
		pdb := policyv1.PodDisruptionBudget{Status: policyv1.PodDisruptionBudgetStatus{
			DisruptedPods: map[string]metav1.Time{c.evicted: metav1.NewTime(created.Add(c.after))},
		}}
		if got := isMiscounted(pod, []policyv1.PodDisruptionBudget{pdb}); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
