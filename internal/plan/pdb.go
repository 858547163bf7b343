package plan

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// A pdb is a PodDisruptionBudget. The Eviction API enforces it, so the sums here
// only cover what that cannot know: which of the healthy pods a surge has added.
// https://kubernetes.io/docs/concepts/scheduling-eviction/api-eviction/
type pdb struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	pods     func() []*corev1.Pod
	health   func() health
}

// health is a PodDisruptionBudget's currentHealthy and desiredHealthy, had no pod been released.
type health struct{ current, desired int }

func (n *Namespace) healthOf(b *pdb) health {
	covered := map[*workloadPods][]*corev1.Pod{}
	for _, pod := range b.pods() {
		covered[n.workloadOf(pod)] = append(covered[n.workloadOf(pod)], pod)
	}
	healthy, expected := 0, 0
	for w, pods := range covered {
		healthy += w.withoutSurge(count(pods, isReady))
		if w.kind() != "Pod" {
			expected += w.replicas()
		}
	}
	switch {
	case expected == 0 && b.countsReplicas():
		// Pods with no controller give it no total to count from, so it allows nothing.
		// https://kubernetes.io/docs/tasks/run-application/configure-pdb/#arbitrary-controllers-and-selectors
		return health{healthy, healthy}
	case b.Spec.MaxUnavailable != nil:
		return health{healthy, max(0, expected-scaled(b.Spec.MaxUnavailable, expected))}
	}
	return health{healthy, scaled(b.Spec.MinAvailable, expected)}
}

// countsReplicas is whether it goes by how many pods their controllers ask for.
func (b *pdb) countsReplicas() bool {
	return b.Spec.MinAvailable == nil || b.Spec.MinAvailable.Type == intstr.String
}

func (b *pdb) covers(pod *corev1.Pod) bool { return b.selector.Matches(labels.Set(pod.Labels)) }

// spare is how many disruptions it would allow, had no pod been released. It is negative if pods are missing.
func (b *pdb) spare() int { return b.health().current - b.health().desired }

func (b *pdb) isMet() bool { return b.Status.CurrentHealthy >= b.Status.DesiredHealthy }

// https://kubernetes.io/docs/tasks/run-application/configure-pdb/#unhealthy-pod-eviction-policy
func (b *pdb) alwaysAllowsUnready() bool {
	return ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
}

// syncFailure leaves out the one that a release causes while the controller manager has yet to learn of Rollouts.
// That one ends when the pod is disowned.
func (b *pdb) syncFailure() *metav1.Condition {
	const unknownKind = `no matches for kind "Rollout" in version "argoproj.io/`
	c := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
	if c != nil && c.Reason == policyv1.SyncFailedReason && !strings.Contains(c.Message, unknownKind) {
		return c
	}
	return nil
}

// pdbsOf lists those that bear on the pod's eviction.
func (p planner) pdbsOf(pod *corev1.Pod) []*pdb {
	if p.DisableEviction || pod.Status.Phase == corev1.PodPending {
		return nil
	}
	return p.covering(pod)
}

// pdbWith names the first of the pod's that fits. It is empty if none does, as are the names below.
func (p planner) pdbWith(pod *corev1.Pod, fits func(*pdb) bool) string {
	for _, b := range p.pdbsOf(pod) {
		if fits(b) {
			return b.Name
		}
	}
	return ""
}

// exhaustedPDB names one that allows no disruption.
func (p planner) exhaustedPDB(pod *corev1.Pod) string { return p.pdbInDeficit(pod, -1) }

// pdbInDeficit names one that would hold the pod even with its replacement Ready, and so many more pods besides.
func (p planner) pdbInDeficit(pod *corev1.Pod, more int) string {
	return p.pdbWith(pod, func(b *pdb) bool { return b.spare()+more < 0 })
}

// pdbThatWouldStrand names one that even a whole workload would not satisfy, if the machine stays.
// Once replaced, the pod could be neither evicted nor given back.
func (p planner) pdbThatWouldStrand(pod *corev1.Pod) string {
	if p.machineGoes() || p.pdbInDeficit(pod, 0) == "" {
		return ""
	}
	w := p.workloadOf(pod)
	return p.pdbInDeficit(pod, max(0, w.replicas()-w.withoutSurge(count(w.pods, isReady))))
}

func (p planner) whyStranded(pod *corev1.Pod) string {
	return "budget " + p.pdbThatWouldStrand(pod) + " is short of healthy pods, and would not let it go even after a surge"
}

// pdbWithoutShare names one that would let the pod go only on the slack that surges give it.
func (p planner) pdbWithoutShare(pod *corev1.Pod) string {
	inflates := func(other *corev1.Pod) bool { return IsSurging(other) || p.isBoundTo(ToSurge, other) }
	isAhead := func(other *corev1.Pod) bool {
		return isReady(other) && p.isBoundTo(ToEvict, other) &&
			cmp.Or(cmp.Compare(p.tierOf(other), p.tierOf(pod)), byUID(other, pod)) < 0
	}
	return p.pdbWith(pod, func(b *pdb) bool {
		return isReady(pod) && slices.ContainsFunc(b.pods(), inflates) && count(b.pods(), isAhead) >= b.spare()
	})
}

// pdbHoldsUnready is the Eviction API's rule for a pod that is not Ready.
func (p planner) pdbHoldsUnready(pod *corev1.Pod) bool {
	holds := func(b *pdb) bool { return !b.alwaysAllowsUnready() && b.health().current < max(1, b.health().desired) }
	return p.pdbWith(pod, holds) != ""
}

// isEvictionGranted is whether an eviction of the pod passed its PodDisruptionBudget and was then cut off.
// For two minutes that counts the pod as gone, and so would refuse to evict it again. See disruptedPods in
// https://kubernetes.io/docs/reference/kubernetes-api/policy-resources/pod-disruption-budget-v1/
func (p planner) isEvictionGranted(pod *corev1.Pod) bool {
	pdbs := p.pdbsOf(pod)
	// The entry goes by name, so an older one is a predecessor's.
	return len(pdbs) == 1 && pdbs[0].isMet() && pdbs[0].Status.DisruptedPods[pod.Name].After(pod.CreationTimestamp.Time)
}

// whyNeverEvicted is empty unless the Eviction API would refuse the pod however many others were healthy.
func (p planner) whyNeverEvicted(pod *corev1.Pod) string { return p.budgetFault(pod).Reason }

func (p planner) budgetFault(pod *corev1.Pod) Hindrance {
	pdbs := p.pdbsOf(pod)
	if len(pdbs) == 0 {
		return Hindrance{}
	}
	switch b := pdbs[0]; {
	case len(pdbs) > 1:
		reason := "budgets " + b.Name + " and " + pdbs[1].Name + " both select it, and Kubernetes evicts no such pod"
		return Hindrance{TwoBudgets, reason, pdbs[1].Name}
	case !isReady(pod) && (b.alwaysAllowsUnready() || b.Status.DesiredHealthy > 0 && b.isMet()):
	case b.Spec.MinAvailable == nil && b.Spec.MaxUnavailable == nil:
		reason := "budget " + b.Name + " has neither minAvailable nor maxUnavailable, " +
			"so Kubernetes lets none of its pods go: set one"
		return Hindrance{EmptyBudget, reason, b.Name}
	case b.syncFailure() != nil:
		reason := "budget " + b.Name + " is in SyncFailed, so Kubernetes lets none of its pods go (" +
			b.syncFailure().Message + "): narrow its selector, or give it a number as minAvailable"
		return Hindrance{FailedBudget, reason, b.Name}
	}
	return Hindrance{}
}

// AllowsNoneOfItsOwn is whether the budget is the workload's own, and would let no pod go even if that were whole.
func (n *Namespace) AllowsNoneOfItsOwn(pod *corev1.Pod, budget string) bool {
	return n.IsOwnBudget(pod, budget) && slices.ContainsFunc(n.covering(pod), func(b *pdb) bool {
		return b.Name == budget && b.health().desired >= n.workloadOf(pod).whole().replicas()
	})
}

// IsOwnBudget is whether the budget covers the pod, and none of another workload.
func (n *Namespace) IsOwnBudget(pod *corev1.Pod, budget string) bool {
	isOthers := func(other *corev1.Pod) bool { return n.workloadOf(other).whole() != n.workloadOf(pod).whole() }
	return slices.ContainsFunc(n.covering(pod), func(b *pdb) bool {
		return b.Name == budget && !slices.ContainsFunc(b.pods(), isOthers)
	})
}

// caveat names a PodDisruptionBudget that would refuse the pod's eviction, if one would.
func (p planner) caveat(pod *corev1.Pod) string {
	name := p.exhaustedPDB(pod)
	if IsReleased(pod) {
		name = p.pdbInDeficit(pod, 0)
	}
	if name == "" || !isReady(pod) && (IsReleased(pod) || !p.pdbHoldsUnready(pod)) {
		return ""
	}
	return "budget " + name + " would not let it go now"
}
