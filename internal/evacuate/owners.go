package evacuate

import (
	"iter"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// releases are the ways to take a pod from its ReplicaSet, best first. Admission control may refuse any of them.
//
// The ReplicaSet then starts a replacement, while this pod stays in its Services and budgets. Scaling up would
// not do: on the way down the controller deletes the new pod, and autoscalers and GitOps tools fight the change.
func (v view) releases(pod *corev1.Pod) iter.Seq[*corev1.Pod] {
	w := v.workloads[pod.UID]
	record := release{Version: controllingRelease, Hash: hashOf(pod), Floor: w.floor(), Replicas: w.replicas(), At: v.now.UTC()}
	if !isReady(pod) {
		record.Floor = max(record.Floor, w.ready()+1)
	}
	deployment := metav1.OwnerReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: w.kind, Name: w.name, UID: w.uid}
	return func(yield func(*corev1.Pod) bool) {
		controlled := controlledByDeployment(tidied(pod, w), deployment, record)
		if v.needsHash(pod) {
			yield(controlled)
			return
		}
		// Without the hash, a spread with matchLabelKeys stops counting the pod.
		if yield(withoutHash(controlled)) && yield(controlled) && !v.orphaningIsWorseThanEviction(pod) {
			yield(orphaned(tidied(pod, w), deployment, record))
		}
	}
}

// controlledByDeployment is a pod that no other controller can adopt, and that its budget counts rightly.
// The ReplicaSet stays a plain owner, since naming it again with blockOwnerDeletion would need a right on ReplicaSets.
func controlledByDeployment(pod *corev1.Pod, deployment metav1.OwnerReference, record release) *corev1.Pod {
	pod = pod.DeepCopy()
	record.annotate(pod)
	for i, owner := range pod.OwnerReferences {
		if controls(owner) {
			pod.OwnerReferences[i].Controller = new(false)
		}
	}
	deployment.Controller = new(true)
	pod.OwnerReferences = slices.Insert(pod.OwnerReferences, 0, deployment)
	return pod
}

// orphaned is the only release that the first admission policy admits.
// An owner that does not control keeps garbage collection working, and Argo CD from pruning.
func orphaned(pod *corev1.Pod, deployment metav1.OwnerReference, record release) *corev1.Pod {
	pod = withoutHash(pod)
	record.Version, record.Replicas = orphaningRelease, 0
	record.annotate(pod)
	pod.OwnerReferences = append(slices.DeleteFunc(pod.OwnerReferences, controls), deployment)
	return pod
}

// orphaningIsWorseThanEviction is whether a DaemonSet or a bare ReplicaSet of the same application might adopt the pod.
// That one would delete it, and each sibling after it, past any budget. Its selector cannot be read with an old role.
func (v view) orphaningIsWorseThanEviction(pod *corev1.Pod) bool {
	if v.workloads[pod.UID].replicas() == 1 && len(v.budgetsOf(pod)) == 0 {
		return false
	}
	for uid, other := range v.pods {
		w := v.workloads[uid]
		isSameApp := func(key string) bool { return pod.Labels[key] != "" && pod.Labels[key] == other.Labels[key] }
		adopts := w.kind == "DaemonSet" || w.kind == "ReplicationController" || w.kind == "ReplicaSet" && hashOf(other) == ""
		if adopts && slices.ContainsFunc(appLabels, isSameApp) {
			return true
		}
	}
	return false
}

// restorations are the ways to give a pod back, best first. With the last, the ReplicaSet has to adopt it.
func (v view) restorations(pod *corev1.Pod, next step) iter.Seq[*corev1.Pod] {
	w := v.workloads[pod.UID]
	adoptable := pod.DeepCopy()
	adoptable.Labels = labelsBeforeRelease(adoptable)
	if next.verb == FallBack {
		adoptable.Annotations[surgeFailedAnnotation] = v.now.UTC().Format(time.RFC3339)
	}
	for i := range adoptable.OwnerReferences {
		if controls(adoptable.OwnerReferences[i]) {
			adoptable.OwnerReferences[i].Controller = nil
		}
	}
	owned := adoptable.DeepCopy()
	owned.OwnerReferences = slices.DeleteFunc(owned.OwnerReferences, isDeployment)
	set := w.replicaSets[hashOf(pod)]
	i := slices.IndexFunc(owned.OwnerReferences, func(owner metav1.OwnerReference) bool { return set != nil && owner.UID == set.UID })
	if i < 0 {
		return slices.Values([]*corev1.Pod{adoptable})
	}
	if owned.OwnerReferences[i].Controller = new(true); next.verb == Restore && !next.alone {
		owned = tidied(owned, w)
	}
	return slices.Values([]*corev1.Pod{owned, adoptable})
}

// tidied is a pod that is back with its ReplicaSet, as it was before its release.
func tidied(pod *corev1.Pod, w *workload) *corev1.Pod {
	pod = pod.DeepCopy()
	delete(pod.Annotations, releasedAnnotation)
	delete(pod.Annotations, surgeFailedAnnotation)
	pod.OwnerReferences = slices.DeleteFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return w.deployment != nil && owner.UID == w.uid
	})
	return pod
}

func withoutHash(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	delete(pod.Labels, hashLabel)
	return pod
}

// isOutOfReplicaSet is whether the pod is one that its ReplicaSet does not count.
func isOutOfReplicaSet(pod *corev1.Pod) bool {
	return pod.Labels[hashLabel] == "" || controlledBy(pod, "Deployment")
}

func controls(owner metav1.OwnerReference) bool { return owner.Controller != nil && *owner.Controller }

func isDeployment(owner metav1.OwnerReference) bool { return owner.Kind == "Deployment" }
