package plan

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// RolloutKind is Argo's. Other projects have kinds of that name too.
var RolloutKind = schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Rollout"}

// A Rollout has the fields that a drain reads. Its template may be elsewhere, so its ReplicaSets' are used.
// https://argo-rollouts.readthedocs.io/en/stable/features/specification/
type Rollout struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              RolloutSpec `json:"spec"`
}

// A RolloutSpec comes as it was written: the API server fills in no default.
type RolloutSpec struct {
	Replicas        *int32                `json:"replicas"`
	Selector        *metav1.LabelSelector `json:"selector"`
	MinReadySeconds int32                 `json:"minReadySeconds"`
	// WorkloadRef names the object that has its template, if another does.
	WorkloadRef *corev1.TypedLocalObjectReference `json:"workloadRef"`
	Strategy    struct {
		Canary *CanaryStrategy `json:"canary"`
	} `json:"strategy"`
}

// A CanaryStrategy is one of a Rollout's two. The other, blue-green, has nothing that bears on a drain.
type CanaryStrategy struct {
	MaxSurge *intstr.IntOrString `json:"maxSurge"`
}

type rollout struct{ *Rollout }

func (r rollout) Owner() metav1.OwnerReference { return rolloutOwner(r) }

func (r rollout) Metadata() [2]*metav1.ObjectMeta { return [2]*metav1.ObjectMeta{&r.ObjectMeta} }

func (r rollout) Spec() Spec {
	spec := &r.Rollout.Spec
	replicas := cmp.Or(spec.Replicas, new(int32(1)))
	return Spec{Replicas: replicas, Selector: spec.Selector, MinReady: seconds(spec.MinReadySeconds)}
}

// Strategy lets a blue-green Rollout double, as each of its updates does.
func (r rollout) Strategy() Strategy {
	maxSurge := intstr.FromString("100%")
	if canary := r.Rollout.Spec.Strategy.Canary; canary != nil {
		maxSurge = ptr.Deref(canary.MaxSurge, intstr.FromString("25%"))
	}
	return Strategy{Rolls: true, MaxSurge: scaled(&maxSurge, int(*r.Spec().Replicas))}
}

// A revision is one ReplicaSet of a Rollout. Each has its own share of the traffic, so no other's pods stand in
// for its own. set is nil once it has been deleted.
type revision struct {
	Workload
	set *appsv1.ReplicaSet
}

func (r revision) Spec() Spec {
	spec := r.Workload.Spec()
	spec.Replicas = new(int32(replicasOf(r.set)))
	if r.set != nil {
		spec.Selector = r.set.Spec.Selector
	}
	return spec
}

// selector picks the pods of all revisions. A Rollout may leave it to the Deployment that has its template.
func (w *workloadPods) selector() *metav1.LabelSelector {
	selector := w.Spec().Selector
	if selector.Size() > 0 {
		return selector
	}
	for _, set := range w.replicaSets {
		selector = set.Spec.Selector.DeepCopy()
		delete(selector.MatchLabels, RolloutHashLabel)
	}
	return selector
}

// revisionOf is the workload itself, unless that is a Rollout.
func (w *workloadPods) revisionOf(pod *corev1.Pod) *workloadPods {
	if w.revisions == nil {
		return w
	}
	hash := HashOf(pod)
	if w.revisions[hash] == nil {
		part := &workloadPods{
			Workload: revision{w.Workload, w.replicaSets[hash]}, replicaSets: map[string]*appsv1.ReplicaSet{}, rollout: w,
		}
		if set := w.replicaSets[hash]; set != nil {
			part.replicaSets[hash] = set
		}
		w.revisions[hash] = part
	}
	return w.revisions[hash]
}

// whole has the pods of all revisions, which share one maxSurge.
func (w *workloadPods) whole() *workloadPods { return cmp.Or(w.rollout, w) }

func rolloutOwner(object metav1.Object) metav1.OwnerReference {
	apiVersion, kind := RolloutKind.ToAPIVersionAndKind()
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: object.GetName(), UID: object.GetUID()}
}

// IsRollout is whether the owner is one of Argo's.
func IsRollout(owner metav1.OwnerReference) bool {
	return owner.Kind == RolloutKind.Kind && strings.HasPrefix(owner.APIVersion, RolloutKind.Group+"/")
}
