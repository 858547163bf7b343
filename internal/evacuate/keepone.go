package evacuate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// handover is how long after a drain has begun another node's may still count on its pods as ones that stay.
const handover = 2 * time.Second

// isLastReady keeps one pod of a workload of several serving, budget or not. Where all are
// to be evicted, the one with the greatest UID waits, so that their drains agree on which.
func (v view) isLastReady(pod *corev1.Pod) bool {
	if !v.keepsOneReady(pod) || !isReady(pod) || v.now.Sub(v.Began) >= v.SurgeTimeout || v.obstacle(pod).rule == ownAffinity {
		return false
	}
	siblings := matching(v.workloads[pod.UID].pods, func(other *corev1.Pod) bool { return other != pod && !IsFinished(other) })
	return !slices.ContainsFunc(siblings, func(other *corev1.Pod) bool {
		if !isReady(other) {
			return v.shareExclusiveVolume(pod, other)
		}
		return !v.isBoundTo(Evict, other) || byUID(other, pod) > 0 && (other.Spec.NodeName == v.Node || v.now.Sub(v.Began) >= handover)
	})
}

// keepsOneReady is whether the workload has several pods that stand in for each other, and that can start elsewhere.
func (v view) keepsOneReady(pod *corev1.Pod) bool {
	w := v.workloads[pod.UID]
	hasSibling := slices.ContainsFunc(w.pods, func(other *corev1.Pod) bool { return other != pod && !IsFinished(other) })
	return (w.replicas() > 1 || w.wanted == nil && hasSibling) && w.kind != "Job" && !v.isPinned(pod)
}
