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
	w := v.workloads[pod.UID]
	siblings := matching(w.pods, func(other *corev1.Pod) bool { return other != pod && !IsFinished(other) })
	several := w.replicas() > 1 || w.wanted == nil && len(siblings) > 0
	if !several || w.kind == "Job" || !isReady(pod) || v.now.Sub(v.Began) >= v.SurgeTimeout {
		return false
	}
	return !slices.ContainsFunc(siblings, func(other *corev1.Pod) bool {
		if !isReady(other) {
			return v.shareExclusiveVolume(pod, other)
		}
		return !v.isBoundTo(Evict, other) || byUID(other, pod) > 0 && (other.Spec.NodeName == v.Node || v.now.Sub(v.Began) >= handover)
	})
}
