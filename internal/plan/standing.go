package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkloadOf goes by the pod alone, so that it has an answer when nothing else could be read. The UID is missing where
// a ReplicaSet stands between the two: such a one is named after its owner and its hash.
func WorkloadOf(pod *corev1.Pod) corev1.ObjectReference {
	owner := controllerOrSelf(pod)
	// A release leaves the answer as it is, unless the ReplicaSet has taken its reference off.
	for _, isOwner := range []func(metav1.OwnerReference) bool{
		TakesReleases, func(other metav1.OwnerReference) bool { return other.Kind == "ReplicaSet" },
	} {
		if i := slices.IndexFunc(pod.OwnerReferences, isOwner); i >= 0 && IsReleased(pod) {
			owner = pod.OwnerReferences[i]
		}
	}
	if name, hasHash := strings.CutSuffix(owner.Name, "-"+HashOf(pod)); hasHash && owner.Kind == "ReplicaSet" {
		if owner = appsOwner("Deployment", &metav1.ObjectMeta{Name: name}); HashLabelOf(pod) == RolloutHashLabel {
			owner = rolloutOwner(&metav1.ObjectMeta{Name: name})
		}
	}
	for _, other := range pod.OwnerReferences {
		if other.Kind == owner.Kind && other.Name == owner.Name {
			owner = other
		}
	}
	return referenceTo(owner, pod.Namespace)
}

// WorkloadName is as the log has it, such as "Deployment shop/web".
func WorkloadName(pod *corev1.Pod) string {
	workload := WorkloadOf(pod)
	return workload.Kind + " " + workload.Namespace + "/" + workload.Name
}

func referenceTo(owner metav1.OwnerReference, namespace string) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: namespace, Name: owner.Name, UID: owner.UID,
	}
}

// A Standing is how a workload stood when a step was planned.
type Standing struct {
	Workload corev1.ObjectReference
	// Spec has the template of the pod's own revision, if that is known.
	Spec
	Strategy Strategy
	// Ready counts its pods that are, and Usual leaves out those that surges have added.
	Ready, Usual int
}

// Standing reports whether the pod's workload had been read.
func (s Step) Standing() (Standing, bool) {
	if s.by == nil || s.by.Err != nil || !s.by.Moves(s.Pod) {
		return Standing{}, false
	}
	w := s.by.workloadOf(s.Pod).whole()
	ready, spec := count(w.pods, isReady), w.Spec()
	spec.Selector = w.selector()
	if spec.Template = w.templateOf(s.Pod); spec.Template == unknownTemplate {
		spec.Template = nil
	}
	usual := min(w.withoutSurge(ready), w.replicas())
	return Standing{referenceTo(w.Owner(), s.Pod.Namespace), spec, w.Strategy(), ready, usual}, true
}
