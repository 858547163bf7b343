package plan

import (
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// release takes a pod from its ReplicaSet, which then starts a replacement, while the pod stays in its Services and
// PodDisruptionBudgets. Scaling up would not do: on the way down the controller deletes the new pod, and
// autoscalers and GitOps tools fight the change.
// https://kubernetes.io/docs/concepts/workloads/controllers/replicaset/#isolating-pods-from-a-replicaset
func (p planner) release(pod *corev1.Pod, reason string) Step {
	w := p.workloadOf(pod)
	record := release{controllingRelease, HashOf(pod), w.floor(), w.replicas(), p.now.UTC()}
	if w.rollout != nil {
		record.Version = rolloutRelease
	}
	if !isReady(pod) {
		record.Floor = max(record.Floor, count(w.owned, isReady)+1)
	}
	return Step{Verb: Release, Reason: reason, Patches: func(yield func(*corev1.Pod) bool) {
		controlled := controlledBy(w.Owner(), tidied(p.withNewHold(pod), w), record)
		// Without the hash, a spread with matchLabelKeys stops counting the pod.
		if p.needsHash(pod) || yield(withoutHash(controlled)) {
			yield(controlled)
		}
	}}
}

// controlledBy is a pod that no other controller can adopt. The ReplicaSet stays a plain owner,
// since naming it again with blockOwnerDeletion would need a right on ReplicaSets.
// https://kubernetes.io/docs/concepts/overview/working-with-objects/owners-dependents/
func controlledBy(workload metav1.OwnerReference, pod *corev1.Pod, record release) *corev1.Pod {
	pod = pod.DeepCopy()
	record.annotate(pod)
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		controller.Controller = new(false)
	}
	workload.Controller = new(true)
	pod.OwnerReferences = slices.Insert(pod.OwnerReferences, 0, workload)
	return pod
}

// needsHash is whether a Service, PodDisruptionBudget or NetworkPolicy would treat the pod differently without its
// hash, or its replacement would take it for a pod of another revision.
func (n *Namespace) needsHash(pod *corev1.Pod) bool {
	if n.workloadOf(pod).rollout != nil {
		// Argo also writes the hash into Istio's subsets and the like, which are not read.
		return true
	}
	without := maps.Clone(pod.Labels)
	delete(without, HashLabel)
	_, repelling := placement.AffinityTerms(pod)
	return slices.ContainsFunc(repelling, func(term corev1.PodAffinityTerm) bool {
		return slices.Contains(term.MismatchLabelKeys, HashLabel)
	}) || slices.ContainsFunc(n.hashSelectors, func(selector labels.Selector) bool {
		return selector.Matches(labels.Set(pod.Labels)) != selector.Matches(labels.Set(without))
	})
}

// A purpose is what a pod is given back for.
type purpose int

const (
	toStay purpose = iota
	toBeSurgedAlone
	toBeEvicted
)

func (p planner) restore(pod *corev1.Pod, reason string) Step {
	return Step{Verb: Restore, Reason: reason, Patches: p.restorations(pod, toStay)}
}

// restorations are the ways to give a pod back. With the last, the ReplicaSet has to adopt it.
func (p planner) restorations(pod *corev1.Pod, given purpose) iter.Seq[*corev1.Pod] {
	w, adoptable := p.workloadOf(pod), reinstated(pod)
	adoptable.Labels = labelsBeforeRelease(adoptable)
	if given == toBeEvicted {
		adoptable.Annotations[SurgeFailedAnnotation] = p.now.UTC().Format(time.RFC3339)
	}
	if controller := metav1.GetControllerOfNoCopy(adoptable); controller != nil {
		controller.Controller = nil
	}
	owned, set := adoptable.DeepCopy(), w.replicaSets[HashOf(pod)]
	isItsSet := func(owner metav1.OwnerReference) bool { return set != nil && owner.UID == set.UID }
	owned.OwnerReferences = slices.DeleteFunc(owned.OwnerReferences, TakesReleases)
	i := slices.IndexFunc(owned.OwnerReferences, isItsSet)
	if i < 0 {
		return only(adoptable)
	}
	owned.OwnerReferences[i].Controller = new(true)
	if given == toStay {
		owned = tidied(owned, w)
	}
	return slices.Values([]*corev1.Pod{owned, adoptable})
}

func (p planner) tidy(pod *corev1.Pod) Step {
	reason := "its ReplicaSet has taken it back"
	if !wasReleased(pod) {
		reason = "its eviction is no longer held"
	}
	return Step{Verb: Tidy, Reason: reason, Patches: only(withoutHold(tidied(pod, p.workloadOf(pod))))}
}

func only(patched *corev1.Pod) iter.Seq[*corev1.Pod] { return slices.Values([]*corev1.Pod{patched}) }

func first(ways iter.Seq[*corev1.Pod]) (best *corev1.Pod) {
	ways(func(pod *corev1.Pod) bool { best = pod; return false })
	return best
}

// tidied is a pod that is back with its ReplicaSet, as it was before its release.
func tidied(pod *corev1.Pod, w Workload) *corev1.Pod {
	pod = reinstated(pod)
	delete(pod.Annotations, ReleasedAnnotation)
	delete(pod.Annotations, SurgeFailedAnnotation)
	if w.Strategy() != (Strategy{}) {
		pod.OwnerReferences = withoutOwner(pod, w.Owner().UID)
	}
	return pod
}

func withoutOwner(pod *corev1.Pod, uid types.UID) []metav1.OwnerReference {
	return slices.DeleteFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == uid })
}

func withoutHash(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	delete(pod.Labels, HashLabelOf(pod))
	return pod
}

// IsOutOfReplicaSet is whether the pod is one that its ReplicaSet does not count.
func IsOutOfReplicaSet(pod *corev1.Pod) bool {
	controller := metav1.GetControllerOfNoCopy(pod)
	return pod.Labels[HashLabelOf(pod)] == "" || controller != nil && TakesReleases(*controller)
}
