package evacuate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A budget is a PodDisruptionBudget. The Eviction API enforces it, so the sums here
// only cover what that cannot know: which of the healthy pods a surge has added.
type budget struct {
	name     string
	spec     policyv1.PodDisruptionBudgetSpec
	status   policyv1.PodDisruptionBudgetStatus
	selector labels.Selector
	// requires is a label that all of its pods have, or zero.
	requires label
}

func (b budget) covers(pod *corev1.Pod) bool { return b.selector.Matches(labels.Set(pod.Labels)) }

// budgetsOf lists those that bear on the pod's eviction.
func (v view) budgetsOf(pod *corev1.Pod) []budget {
	if v.DisableEviction || pod.Status.Phase == corev1.PodPending {
		return nil
	}
	return v.covering(pod)
}

// hasGranted is whether an eviction of the pod passed the budget and was then cut off. For two minutes
// the budget counts the pod as gone, and so would refuse to evict it again.
func (b budget) hasGranted(pod *corev1.Pod) bool {
	// The entry goes by name, so an older one is a predecessor's.
	return b.status.DisruptedPods[pod.Name].After(pod.CreationTimestamp.Time) && b.status.CurrentHealthy >= b.status.DesiredHealthy
}

func (v view) isGranted(pod *corev1.Pod) bool {
	budgets := v.budgetsOf(pod)
	return len(budgets) == 1 && budgets[0].hasGranted(pod)
}

// spare is how many disruptions the budget would allow, had no pod been released. It is negative if pods are missing.
func (s *survey) spare(b budget) int {
	serving := map[*workload]int{}
	for _, pod := range s.podsOf(b) {
		serving[s.workloads[pod.UID]] += len(matching([]*corev1.Pod{pod}, isReady))
	}
	healthy, expected := 0, 0
	for w, ready := range serving {
		if len(w.released()) > 0 {
			ready = min(ready, w.floor())
		}
		healthy += ready
		if w.kind != "Pod" {
			expected += w.replicas()
		}
	}
	// The API server has validated the values. With neither of them, nothing is required.
	if b.spec.MaxUnavailable != nil {
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(b.spec.MaxUnavailable, expected, true)
		return healthy - max(0, expected-unavailable)
	}
	desired, _ := intstr.GetScaledValueFromIntOrPercent(b.spec.MinAvailable, expected, true)
	return healthy - desired
}

// budgetWithoutShare names a budget that would let the pod go only on the slack that surges give it, if any.
func (v view) budgetWithoutShare(pod *corev1.Pod) string {
	if !isReady(pod) {
		return ""
	}
	for _, b := range v.budgetsOf(pod) {
		pods := v.podsOf(b)
		inflated := slices.ContainsFunc(pods, func(other *corev1.Pod) bool {
			return isReleased(other) && isActive(other) || v.isBoundTo(Surge, other)
		})
		if !inflated {
			continue
		}
		ahead := matching(pods, func(other *corev1.Pod) bool {
			return criticalLast(other, pod) < 0 && isReady(other) && v.isBoundTo(Evict, other)
		})
		if len(ahead) >= v.spare(b) {
			return b.name
		}
	}
	return ""
}

// budgetInDeficit names a budget that would hold the pod even with its replacement Ready, if any.
func (v view) budgetInDeficit(pod *corev1.Pod) string {
	for _, b := range v.budgetsOf(pod) {
		if v.spare(b) < 0 {
			return b.name
		}
	}
	return ""
}

// whyNeverEvicted is empty unless waiting for the Eviction API is useless, and no deadline will end the wait.
func (v view) whyNeverEvicted(pod *corev1.Pod) string {
	if budgets := v.budgetsOf(pod); len(budgets) > 1 && !v.machineGoes() {
		return fmt.Sprintf("budgets %s and %s both select it, and Kubernetes evicts no such pod", budgets[0].name, budgets[1].name)
	}
	return ""
}
