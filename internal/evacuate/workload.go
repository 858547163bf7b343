package evacuate

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/rank"
)

// A workload is the pods that stand in for each other, from one listing. Its rules count pods
// rather than pair them, so drains that share a workload agree without a lock. They never read
// the counts in a controller's status, which lag.
type workload struct {
	// kind, name and uid are its controller's, or those of a pod that has none.
	kind, name string
	uid        types.UID
	// wanted and selector are nil if lifeboat cannot read the controller.
	wanted   *int32
	selector *metav1.LabelSelector
	// pods are those that it owns, and those released from it.
	pods []*corev1.Pod

	// template is a StatefulSet's.
	template *corev1.PodTemplateSpec
	minReady time.Duration
	// deployment is nil for any other kind. replicaSets has those of its own that have pods, by hash, or a lone ReplicaSet itself.
	deployment  *appsv1.Deployment
	replicaSets map[string]*appsv1.ReplicaSet
}

// unreadWorkload is as much as a pod itself says about its workload.
func unreadWorkload(pod *corev1.Pod) *workload {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return &workload{kind: owner.Kind, name: owner.Name, uid: owner.UID}
	}
	return &workload{kind: "Pod", name: pod.Name, uid: pod.UID}
}

func (w *workload) replicas() int {
	if w.wanted == nil {
		return len(matching(w.pods, isActive))
	}
	return int(*w.wanted)
}

var unknownTemplate = &corev1.PodTemplateSpec{}

// templateOf is that of the pod's own revision. It is empty for a kind that is not read, and must not be changed.
func (w *workload) templateOf(pod *corev1.Pod) *corev1.PodTemplateSpec {
	if set := w.replicaSets[hashOf(pod)]; set != nil {
		return &set.Spec.Template
	}
	return cmp.Or(w.template, unknownTemplate)
}

func (w *workload) recreates() bool {
	return w.deployment != nil && w.deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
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

// owned lists the pods that count as its replicas.
func (w *workload) owned() []*corev1.Pod {
	return matching(w.pods, func(pod *corev1.Pod) bool { return isActive(pod) && !isReleased(pod) })
}

func (w *workload) ready() int { return len(matching(w.owned(), isReady)) }

// isAvailable is whether a pod has been Ready for minReadySeconds.
func (w *workload) isAvailable(pod *corev1.Pod, now time.Time) bool {
	since, ready := readySince(pod)
	return ready && (w.minReady == 0 || !now.Before(since.Add(w.minReady)))
}

// surplus counts the pods that its ReplicaSets are about to delete, any of which may be Ready.
func (w *workload) surplus() int {
	total := 0
	for hash, set := range w.replicaSets {
		total += max(0, len(withHash(w.owned(), hash))-replicasOf(set))
	}
	return total
}

// released lists the released pods that have not been told to stop, in the order in which they are given back.
func (w *workload) released() []*corev1.Pod {
	pods := matching(w.pods, IsUnsettled)
	// One that asks to wait cannot be settled by an eviction.
	waits := func(pod *corev1.Pod) bool { return waitRequest(pod, time.Time{}) != "" }
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(rank.TrueFirst(awaitsAdoption(a), awaitsAdoption(b)), rank.TrueFirst(waits(a), waits(b)), byUID(a, b))
	})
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

// withoutSurge takes off, from a count of its Ready pods, those that surges have added.
func (w *workload) withoutSurge(ready int) int {
	if len(w.released()) == 0 {
		return ready
	}
	return min(ready, w.floor())
}

// mayRestore allows one released pod back for each of its ReplicaSet's replicas that is not Ready.
// With any more, the ReplicaSet would delete a Ready pod, whatever its budget says.
func (w *workload) mayRestore(pod *corev1.Pod) bool {
	hash := hashOf(pod)
	vacancies := replicasOf(w.replicaSets[hash]) - len(matching(withHash(w.owned(), hash), isReady))
	return slices.Index(withHash(w.released(), hash), pod) < vacancies
}

// retires is whether the pod's ReplicaSet is there, and wants no pod at all.
func (w *workload) retires(pod *corev1.Pod) bool {
	set := w.replicaSets[hashOf(pod)]
	return set != nil && replicasOf(set) == 0
}

func replicasOf(set *appsv1.ReplicaSet) int {
	if set == nil {
		return 0
	}
	return int(ptr.Deref(set.Spec.Replicas, 1))
}

func withHash(pods []*corev1.Pod, hash string) []*corev1.Pod {
	return matching(pods, func(pod *corev1.Pod) bool { return hashOf(pod) == hash })
}
