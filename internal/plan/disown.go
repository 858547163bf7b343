package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// awaitBudgetStatus takes a pod from its Rollout's control just before it is evicted, where a PodDisruptionBudget needs
// that. Kubernetes adds up the replicas of all its pods' controllers, so it counts a Rollout on top of its ReplicaSets.
// The pod must lose its hash with its controller, and so leaves the Services that select by that.
// https://kubernetes.io/docs/tasks/run-application/configure-pdb/#arbitrary-controllers-and-selectors
func (p planner) awaitBudgetStatus(pod *corev1.Pod, step Step) Step {
	w := p.workloadOf(pod)
	switch refusal := p.patchRefusal(pod); {
	case step.Verb == Wait && !step.Replaced && IsReleased(pod) && isDisowned(pod) && w.rollout != nil && refusal == "":
		// It has no replacement after all, so it goes back into its Services.
		step.Verb, step.Patches = Release, only(reowned(w.Owner(), pod))
	case step.Verb != Evict || !p.isMiscounted(pod):
	case !step.Replaced && w.mayRestore(pod) && refusal == "":
		// Given back, it is counted rightly too, and stays in its Services for as long as its budget holds it.
		step.Verb, step.Patches = FallBack, p.restorations(pod, toBeEvicted)
	// Without its hash, the pod may be out of its budget too. So lifeboat's own sums have to allow for its going.
	case step.Replaced && p.pdbInDeficit(pod, 0) != "", !step.Replaced && p.exhaustedPDB(pod) != "":
	case refusal == "":
		// Once it is replaced there is nothing to wait for, and until it is disowned it blocks its budget's other pods.
		step.Verb, step.Patches, step.last = Disown, only(disowned(pod)), step.last && !step.Replaced
	case step.Replaced:
		step.Verb = Delete
		step.Reason += " and its budget is met without it, but that counts its Rollout twice, and " + refusal
	}
	return step
}

func (p planner) isMiscounted(pod *corev1.Pod) bool {
	controller := metav1.GetControllerOfNoCopy(pod)
	return controller != nil && IsRollout(*controller) && slices.ContainsFunc(p.pdbsOf(pod), (*pdb).countsReplicas)
}

func disowned(pod *corev1.Pod) *corev1.Pod {
	pod = withoutHash(pod)
	metav1.GetControllerOfNoCopy(pod).Controller = new(false)
	return pod
}

func isDisowned(pod *corev1.Pod) bool {
	return metav1.GetControllerOfNoCopy(pod) == nil && pod.Labels[HashLabelOf(pod)] == ""
}

func reowned(rollout metav1.OwnerReference, pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Labels = labelsBeforeRelease(pod)
	rollout.Controller = new(true)
	pod.OwnerReferences = slices.Insert(withoutOwner(pod, rollout.UID), 0, rollout)
	return pod
}
