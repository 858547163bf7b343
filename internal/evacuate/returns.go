package evacuate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// BindingWait is how long after a cordon pods may still arrive that the scheduler had already placed.
	BindingWait = 3 * time.Second
	// returnLimit is how often a controller's pods are sent away again before they count as unmovable.
	returnLimit = 3

	unmovableReason = "it is unmovable: its replacements keep coming back to the node, whose cordon they ignore"
)

func toleratesCordon(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == leavingKey) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

func createdSince(pod *corev1.Pod, t time.Time) bool {
	return !pod.CreationTimestamp.Time.Before(t.Truncate(time.Second))
}

// cameBack is whether a pod was created on the node after the cordon.
// One without a toleration can only have got there by naming the node in its spec.
func (v view) cameBack(pod *corev1.Pod) bool {
	return (toleratesCordon(pod) || v.namesItsNode(pod)) && createdSince(pod, v.Cordoned) || createdSince(pod, v.Cordoned.Add(BindingWait))
}

// isStray is whether a released pod's replacement has landed on a node that is being drained. It never counts.
// Each needs a released pod to serve in its stead, since it is evicted with no surge of its own.
func (v view) isStray(pod *corev1.Pod) bool {
	w := v.workloads[pod.UID]
	if !toleratesCordon(pod) {
		return false
	}
	released := w.released()
	strays := matching(w.owned(), func(other *corev1.Pod) bool {
		return v.isDraining(other) && slices.ContainsFunc(released, func(old *corev1.Pod) bool {
			record, err := releaseOf(old)
			return err == nil && createdSince(other, record.At)
		})
	})
	slices.SortFunc(strays, byUID)
	return slices.Contains(strays[:min(len(strays), len(released))], pod)
}

// mayBeCountedOn is whether a drain that has yet to see this node as draining may be evicting the pod that a stray replaces.
func (v view) mayBeCountedOn(pod *corev1.Pod) bool {
	return isReady(pod) && v.now.Sub(v.Began) < handover && v.workloads[pod.UID].deployment != nil && v.isStray(pod)
}

// controllerKey is a pod's key in Order.Returns, or empty if nothing would replace it.
func (v view) controllerKey(pod *corev1.Pod) string {
	if set := v.workloads[pod.UID].replicaSets[hashOf(pod)]; set != nil {
		return string(set.UID)
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return string(owner.UID)
	}
	return ""
}

// triesLeft is how often the pod's controller may still have pods sent away. For a pinned pod that has come back, no try can work.
func (v view) triesLeft(pod *corev1.Pod) int {
	if v.cameBack(pod) && v.isPinned(pod) {
		return -v.Returns[v.controllerKey(pod)]
	}
	return returnLimit - v.Returns[v.controllerKey(pod)]
}

func (v view) isUnmovable(pod *corev1.Pod) bool { return v.triesLeft(pod) <= 0 }

// hasHadLastTry is whether the pod follows one that was stopped for the last time before the machine goes.
func (v view) hasHadLastTry(pod *corev1.Pod) bool {
	return v.machineGoes() && v.cameBack(pod) && v.triesLeft(pod) < 0
}
