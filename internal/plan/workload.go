package plan

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/rank"
)

// A Workload is a controller of pods, as far as a drain needs to know it.
type Workload interface {
	Owner() metav1.OwnerReference
	Spec() Spec
	// Strategy is zero unless the controller starts a replacement for a pod that is released to it.
	Strategy() Strategy
	// Metadata is its own and its template's, where it can surge. Either may be nil.
	Metadata() [2]*metav1.ObjectMeta
}

// A Spec is what a controller asks for. It is zero for one that lifeboat cannot read.
type Spec struct {
	Replicas *int32
	Selector *metav1.LabelSelector
	Template *corev1.PodTemplateSpec
	MinReady time.Duration
}

// A Strategy is how a controller replaces its pods.
type Strategy struct {
	Recreates, Rolls bool
	MaxSurge         int
}

type deployment struct{ *appsv1.Deployment }

func (d deployment) Owner() metav1.OwnerReference { return appsOwner("Deployment", d) }

func (d deployment) Metadata() [2]*metav1.ObjectMeta {
	return [2]*metav1.ObjectMeta{&d.ObjectMeta, &d.Deployment.Spec.Template.ObjectMeta}
}

func (d deployment) Spec() Spec {
	spec := &d.Deployment.Spec
	return Spec{Replicas: spec.Replicas, Selector: spec.Selector, MinReady: seconds(spec.MinReadySeconds)}
}

func (d deployment) Strategy() Strategy {
	strategy := d.Deployment.Spec.Strategy
	if strategy.Type == appsv1.RecreateDeploymentStrategyType || strategy.RollingUpdate == nil {
		return Strategy{Recreates: true}
	}
	return Strategy{Rolls: true, MaxSurge: scaled(strategy.RollingUpdate.MaxSurge, int(ptr.Deref(d.Spec().Replicas, 1)))}
}

// A plainWorkload is one whose pods are evicted, or a pod that has no controller.
type plainWorkload struct {
	owner metav1.OwnerReference
	spec  Spec
}

func (w plainWorkload) Owner() metav1.OwnerReference        { return w.owner }
func (w plainWorkload) Spec() Spec                          { return w.spec }
func (w plainWorkload) Strategy() Strategy                  { return Strategy{} }
func (w plainWorkload) Metadata() (_ [2]*metav1.ObjectMeta) { return }

func appsOwner(kind string, object metav1.Object) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "apps/v1", Kind: kind, Name: object.GetName(), UID: object.GetUID()}
}

// controllerOrSelf is as much as a pod itself says about its workload.
func controllerOrSelf(pod *corev1.Pod) metav1.OwnerReference {
	return ptr.Deref(metav1.GetControllerOfNoCopy(pod), metav1.OwnerReference{
		APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID,
	})
}

// scaled rounds up, as Kubernetes does. The API server has validated the value, and none counts as 0.
func scaled(value *intstr.IntOrString, total int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, total, true)
	return n
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// workloadPods stand in for each other. The rules count them rather than pair them, so drains that
// share a workload agree without a lock. They never read the counts in a controller's status, which lag.
type workloadPods struct {
	Workload
	// replicaSets are by hash. They are nil for a workload that no pod can be released from.
	replicaSets map[string]*appsv1.ReplicaSet
	// Of its pods, owned count as its replicas. released have yet to be told to stop, and are given back in this order.
	pods, owned, released []*corev1.Pod

	// A Rollout has revisions, by hash, and each of those has its rollout.
	revisions map[string]*workloadPods
	rollout   *workloadPods
	// parent is the controller of a ReplicaSet whose pods cannot be surged, if it has one.
	parent *metav1.OwnerReference
}

func (w *workloadPods) add(pod *corev1.Pod) {
	if w.rollout != nil {
		w.rollout.add(pod)
	}
	w.pods = append(w.pods, pod)
	switch {
	case IsWithdrawn(pod):
		// Like one that is stopping, it neither serves nor can be given back.
	case IsSurging(pod):
		place, _ := slices.BinarySearchFunc(w.released, pod, givenBackFirst)
		w.released = slices.Insert(w.released, place, pod)
	case isActive(pod):
		w.owned = append(w.owned, pod)
	}
}

// givenBackFirst favours a pod that asks to wait, whose surge no eviction can finish.
func givenBackFirst(a, b *corev1.Pod) int {
	waits := func(pod *corev1.Pod) bool { return waitRequest(pod, time.Time{}) != "" }
	return cmp.Or(rank.TrueFirst(awaitsAdoption(a), awaitsAdoption(b)), rank.TrueFirst(waits(a), waits(b)),
		releasedAt(a).Compare(releasedAt(b)), byUID(a, b))
}

func (w *workloadPods) kind() string { return w.Owner().Kind }

func (w *workloadPods) replicas() int {
	return int(ptr.Deref(w.Spec().Replicas, int32(len(w.owned)+len(w.released))))
}

// templateOf is that of the pod's own revision. It is empty for a kind that is not read, and must not be changed.
func (w *workloadPods) templateOf(pod *corev1.Pod) *corev1.PodTemplateSpec {
	if set := w.replicaSets[HashOf(pod)]; set != nil {
		return &set.Spec.Template
	}
	return cmp.Or(w.Spec().Template, unknownTemplate)
}

var unknownTemplate = &corev1.PodTemplateSpec{}

// surplus counts the pods that its ReplicaSets are about to delete, any of which may be Ready.
func (w *workloadPods) surplus() (total int) {
	for hash, set := range w.replicaSets {
		total += max(0, len(withHash(w.owned, hash))-replicasOf(set))
	}
	return total
}

// floor is how many pods must be available before one that is released now may go.
// It counts Ready pods: a lone pod still within minReadySeconds must not record zero.
func (w *workloadPods) floor() int {
	floor := count(w.owned, isReady)
	for _, sibling := range w.released {
		record, _ := releaseOf(sibling)
		floor = max(floor, record.Floor)
	}
	return floor
}

// withoutSurge takes off, from a count of its Ready pods, those that surges have added.
func (w *workloadPods) withoutSurge(ready int) int {
	if len(w.released) == 0 {
		return ready
	}
	return min(ready, w.floor())
}

// mayRestore allows one released pod back for each of its ReplicaSet's replicas that is not Ready.
// With any more, the ReplicaSet would delete a Ready pod, whatever its PodDisruptionBudget says.
// https://kubernetes.io/docs/concepts/workloads/controllers/replicaset/#scaling-a-replicaset
func (w *workloadPods) mayRestore(pod *corev1.Pod) bool {
	hash := HashOf(pod)
	vacancies := replicasOf(w.replicaSets[hash]) - count(withHash(w.owned, hash), isReady)
	return slices.Index(withHash(w.released, hash), pod) < vacancies
}

// followsRelease is whether a pod was created since one of the workload's was released, and so may replace that.
func (w *workloadPods) followsRelease(pod *corev1.Pod) bool {
	return slices.ContainsFunc(w.released, func(old *corev1.Pod) bool { return createdSince(pod, releasedAt(old)) })
}

// uncreated counts the pods that a ReplicaSet lacks.
func (w *workloadPods) uncreated(hash string) int {
	return max(0, replicasOf(w.replicaSets[hash])-len(withHash(w.owned, hash)))
}

// hasScaledDown is whether the pod's ReplicaSet is there, and wants no pod at all.
func (w *workloadPods) hasScaledDown(pod *corev1.Pod) bool {
	set := w.replicaSets[HashOf(pod)]
	return set != nil && replicasOf(set) == 0
}

func replicasOf(set *appsv1.ReplicaSet) int {
	if set == nil {
		return 0
	}
	return int(ptr.Deref(set.Spec.Replicas, 1))
}

func withHash(pods []*corev1.Pod, hash string) []*corev1.Pod {
	return matching(pods, func(pod *corev1.Pod) bool { return HashOf(pod) == hash })
}
