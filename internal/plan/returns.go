package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
)

const (
	// BindingWait is how long after a cordon pods may still arrive that the scheduler had already placed.
	BindingWait = 3 * time.Second
	// returnLimit is how often a controller's pods are sent away again before they count as unmovable.
	returnLimit = 3

	unmovableReason = "it is unmovable: its replacements keep coming back to the node, whose cordon they ignore"
)

// https://kubernetes.io/docs/concepts/scheduling-eviction/taint-and-toleration/
func tolerates(pod *corev1.Pod, key string) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == key) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

// toleratesCordon is whether the pod can land on a leaving node, and toleratesSeal whether even on one that is sealed.
func toleratesCordon(pod *corev1.Pod) bool { return tolerates(pod, corev1.TaintNodeUnschedulable) }
func toleratesSeal(pod *corev1.Pod) bool   { return tolerates(pod, mark.Leaving) }

// cameBack is whether a pod was created on the node after the cordon.
// One without a toleration can only have got there by naming the node in its spec.
func (p planner) cameBack(pod *corev1.Pod) bool {
	ignoresCordon := toleratesCordon(pod) || p.namesItsNode(pod)
	return ignoresCordon && createdSince(pod, p.Cordoned) || createdSince(pod, p.Cordoned.Add(BindingWait))
}

// landedOnLeavingNode is whether the pod is a released pod's replacement, on a node that is being drained.
// It is not counted as one. But a drain that has yet to see that node's marks may count it as soon as it is Ready.
// So it is evicted only while it is not, and is otherwise surged like any other pod.
func (p planner) landedOnLeavingNode(pod *corev1.Pod) bool {
	// The other drainer would not evict such a replacement either.
	if !toleratesCordon(pod) || p.OnlyHeld && pod.Spec.NodeName == p.Node {
		return false
	}
	w := p.workloadOf(pod)
	landed := matching(w.owned, func(other *corev1.Pod) bool {
		return p.isDraining(other.Spec.NodeName) && w.followsRelease(other)
	})
	slices.SortFunc(landed, byUID)
	return slices.Contains(landed[:min(len(landed), len(w.released))], pod)
}

// controllerOf is the UID of what would replace the pod, or empty.
func (p planner) controllerOf(pod *corev1.Pod) string {
	if set := p.workloadOf(pod).replicaSets[HashOf(pod)]; set != nil {
		return string(set.UID)
	}
	return string(ptr.Deref(metav1.GetControllerOfNoCopy(pod), metav1.OwnerReference{}).UID)
}

// triesLeft is how often the pod's controller may still have pods sent away. For a pinned pod, no try can work.
func (p planner) triesLeft(pod *corev1.Pod) int {
	if p.cameBack(pod) && p.isPinned(pod) {
		return -p.Returns[p.controllerOf(pod)]
	}
	return returnLimit - p.Returns[p.controllerOf(pod)]
}

// retriesExhausted is whether the pod follows one that was stopped for the last time before the machine goes.
func (p planner) retriesExhausted(pod *corev1.Pod) bool {
	return p.goesWithMachine(pod) && !IsReleased(pod) && p.cameBack(pod) && p.triesLeft(pod) < 0
}

// goesWithMachine is whether the drain goes on although the pod cannot be moved.
func (p planner) goesWithMachine(pod *corev1.Pod) bool {
	return p.machineGoes() || p.mayLose(pod) && p.triesLeft(pod) <= 0
}

// isPinned is whether the pod's replacement could run only on nodes that are being drained, which it names.
// A pool of one node does not pin it, since another may come.
func (p planner) isPinned(pod *corev1.Pod) bool {
	if _, byHostname := pod.Spec.NodeSelector[corev1.LabelHostname]; byHostname || p.namesItsNode(pod) {
		return true
	}
	affinity := ptr.Deref(ptr.Deref(pod.Spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	pins := func(r corev1.NodeSelectorRequirement) bool {
		// The pod runs on a node that it allows, whose hostname need not be its name.
		isOwn := len(terms) == 1 && len(r.Values) == 1
		return (r.Key == corev1.LabelHostname || r.Key == "metadata.name") && r.Operator == corev1.NodeSelectorOpIn &&
			(isOwn || !slices.ContainsFunc(r.Values, func(node string) bool { return !p.isDraining(node) }))
	}
	return !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, pins) && !slices.ContainsFunc(term.MatchFields, pins)
	})
}

// namesItsNode is whether the pod's template has a nodeName, which takes its replacements past the cordon.
// https://kubernetes.io/docs/concepts/scheduling-eviction/assign-pod-node/#nodename
func (p planner) namesItsNode(pod *corev1.Pod) bool {
	return p.workloadOf(pod).templateOf(pod).Spec.NodeName != ""
}
