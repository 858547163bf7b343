package evacuate

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// A workload is a Deployment and its pods, from one listing. Its rules count pods rather
// than pair them, so drains that share a workload agree without a lock. They never read
// the Deployment's status, which lags.
type workload struct {
	deployment *appsv1.Deployment
	// pods are those that its ReplicaSets own, and those released from them.
	pods []*corev1.Pod
	// exclusiveClaims names the namespace's claims that only one node can mount.
	exclusiveClaims sets.Set[string]
}

func (w *workload) replicas() int { return int(ptr.Deref(w.deployment.Spec.Replicas, 1)) }

func (w *workload) recreates() bool {
	return w.deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
}

func (w *workload) maxSurge() int {
	rolling := w.deployment.Spec.Strategy.RollingUpdate
	if rolling == nil {
		return 0
	}
	// The API server has defaulted and validated the value. Were it bad, 0 is the safe answer.
	limit, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, w.replicas(), true)
	return limit
}

func (w *workload) holdsExclusiveVolume(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && w.exclusiveClaims.Has(v.PersistentVolumeClaim.ClaimName)
	})
}

// ready counts the owned pods that are Ready.
func (w *workload) ready() int {
	return len(w.matching(func(pod *corev1.Pod) bool { return !isReleased(pod) && isReady(pod) }))
}

// available counts the owned pods that have been Ready for minReadySeconds.
func (w *workload) available(now time.Time) int {
	settle := time.Duration(w.deployment.Spec.MinReadySeconds) * time.Second
	return len(w.matching(func(pod *corev1.Pod) bool {
		since, ready := readySince(pod)
		return !isReleased(pod) && ready && (settle == 0 || !now.Before(since.Add(settle)))
	}))
}

// released lists the released pods that have not been told to stop, by UID.
func (w *workload) released() []*corev1.Pod {
	pods := w.matching(func(pod *corev1.Pod) bool { return isReleased(pod) && !isTerminating(pod) })
	slices.SortFunc(pods, byUID)
	return pods
}

// floor is how many pods must be available before one that is released now may go.
// It counts Ready pods: a lone pod still within minReadySeconds must not record zero.
func (w *workload) floor() int {
	floor := w.ready()
	for _, sibling := range w.released() {
		if record, err := releaseOf(sibling); err == nil {
			floor = max(floor, record.Floor)
		}
	}
	return floor
}

// mayRelease keeps a workload within maxSurge across all the nodes that are being drained.
func (w *workload) mayRelease(pod *corev1.Pod, draining sets.Set[string], now time.Time) bool {
	ahead := w.matching(func(other *corev1.Pod) bool {
		switch {
		case other.Spec.NodeName != pod.Spec.NodeName && !draining.Has(other.Spec.NodeName), isFinished(other):
			return false
		case isTerminating(other):
			return now.Before(stopsBy(other, now))
		}
		return isReleased(other) || byUID(other, pod) < 0 && decide(other, w).Action == Surge
	})
	return len(ahead) < w.maxSurge()
}

// mayRestore allows one released pod back for each replacement that is not Ready.
// With any more, the ReplicaSet would delete a Ready pod, whatever its budget says.
func (w *workload) mayRestore(pod *corev1.Pod) bool {
	return slices.Index(w.released(), pod) < w.replicas()-w.ready()
}

func (w *workload) matching(keep func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(pod *corev1.Pod) bool { return !keep(pod) })
}

func byUID(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) }
