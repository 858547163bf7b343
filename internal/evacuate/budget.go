package evacuate

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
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
	sums := s.sumsOf(b)
	return sums.healthy - sums.desired
}

// sums are a budget's currentHealthy and desiredHealthy, had no pod been released.
type sums struct{ healthy, desired int }

// sumsOf remembers them, since each pod asks for those of all its siblings.
func (s *survey) sumsOf(b budget) sums {
	known, ok := s.sums.Load(b.name)
	if !ok {
		known, _ = s.sums.LoadOrStore(b.name, s.addUp(b))
	}
	return known.(sums)
}

func (s *survey) addUp(b budget) sums {
	serving := map[*workload]int{}
	for _, pod := range s.podsOf(b) {
		serving[s.workloads[pod.UID]] += len(matching([]*corev1.Pod{pod}, isReady))
	}
	healthy, expected := 0, 0
	for w, ready := range serving {
		healthy += w.withoutSurge(ready)
		if w.kind != "Pod" {
			expected += w.replicas()
		}
	}
	// The API server has validated the values. With neither of them, nothing is required.
	if b.spec.MaxUnavailable != nil {
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(b.spec.MaxUnavailable, expected, true)
		return sums{healthy, max(0, expected-unavailable)}
	}
	desired, _ := intstr.GetScaledValueFromIntOrPercent(b.spec.MinAvailable, expected, true)
	return sums{healthy, desired}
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

// budgetWith names the first of the pod's budgets that fits, if any.
func (v view) budgetWith(pod *corev1.Pod, fits func(budget) bool) string {
	budgets := v.budgetsOf(pod)
	if i := slices.IndexFunc(budgets, fits); i >= 0 {
		return budgets[i].name
	}
	return ""
}

// exhaustedBudget names a budget that allows no disruption, if any.
func (v view) exhaustedBudget(pod *corev1.Pod) string {
	return v.budgetWith(pod, func(b budget) bool { return v.spare(b) <= 0 })
}

// budgetInDeficit names a budget that would hold the pod even with its replacement Ready, and so many more pods besides.
func (v view) budgetInDeficit(pod *corev1.Pod, more int) string {
	return v.budgetWith(pod, func(b budget) bool { return v.spare(b)+more < 0 })
}

// budgetThatWouldStrand names a budget that even a whole Deployment would not satisfy, if the machine stays.
// Once replaced, the pod could be neither evicted nor given back.
func (v view) budgetThatWouldStrand(pod *corev1.Pod) string {
	if v.machineGoes() || v.budgetInDeficit(pod, 0) == "" {
		return ""
	}
	w := v.workloads[pod.UID]
	return v.budgetInDeficit(pod, max(0, w.replicas()-w.withoutSurge(len(matching(w.pods, isReady)))))
}

// holdsUnready is the Eviction API's rule for a pod that is not Ready.
// https://kubernetes.io/docs/tasks/run-application/configure-pdb/#unhealthy-pod-eviction-policy
func (b budget) holdsUnready(s sums) bool {
	return !b.alwaysAllowsUnready() && s.healthy < max(1, s.desired)
}

// admitsUnready is whether such a pod may go although the budget allows no disruption.
func (b budget) admitsUnready() bool {
	return b.alwaysAllowsUnready() || b.status.DesiredHealthy > 0 && b.status.CurrentHealthy >= b.status.DesiredHealthy
}

func (b budget) alwaysAllowsUnready() bool {
	return ptr.Deref(b.spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
}

func (v view) budgetHoldsUnready(pod *corev1.Pod) bool {
	return v.budgetWith(pod, func(b budget) bool { return b.holdsUnready(v.sumsOf(b)) }) != ""
}

// whyNeverEvicted is empty unless the Eviction API would refuse the pod however many others were healthy.
func (v view) whyNeverEvicted(pod *corev1.Pod) string {
	budgets := v.budgetsOf(pod)
	if len(budgets) == 0 {
		return ""
	}
	switch b := budgets[0]; {
	case len(budgets) > 1:
		return fmt.Sprintf("budgets %s and %s both select it, and Kubernetes evicts no such pod", b.name, budgets[1].name)
	case !isReady(pod) && b.admitsUnready():
		return ""
	case b.spec.MinAvailable == nil && b.spec.MaxUnavailable == nil:
		return fmt.Sprintf("budget %s has neither minAvailable nor maxUnavailable, so Kubernetes lets none of its pods go: set one", b.name)
	case b.syncFailure() != nil:
		return fmt.Sprintf("budget %s is in SyncFailed, so Kubernetes lets none of its pods go (%s): narrow its selector, or give it a number as minAvailable",
			b.name, b.syncFailure().Message)
	}
	return ""
}

func (b budget) syncFailure() *metav1.Condition {
	if c := meta.FindStatusCondition(b.status.Conditions, policyv1.DisruptionAllowedCondition); c != nil && c.Reason == policyv1.SyncFailedReason {
		return c
	}
	return nil
}

// mayRecover gives a budget in SyncFailed one more reading before a drain ends for it, since its controller tries again.
func (v view) mayRecover(pod *corev1.Pod) bool {
	budgets := v.budgetsOf(pod)
	return len(budgets) == 1 && budgets[0].syncFailure() != nil && v.now.Sub(v.Began) < selectorsMaxAge+time.Second
}
