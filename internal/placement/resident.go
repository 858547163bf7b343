package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
)

// A Resident is what other pods notice of one that has a node. It is small, since a cluster's are all kept.
type Resident struct {
	// Of its metadata, it has the names, labels, owners and time of creation.
	metav1.ObjectMeta
	Node  string
	Ready bool

	priority int32
	requests []amount
	ports    []port
	repels   []term
	volumes  []corev1.Volume
	// comesWithNode is whether each new node gets a pod like it.
	comesWithNode bool
}

// ResidentOf is nil for a pod that has no node or has finished, and for one that is stopping and so will make way.
func ResidentOf(pod *corev1.Pod) *Resident {
	phase := pod.Status.Phase
	if pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil ||
		phase == corev1.PodSucceeded || phase == corev1.PodFailed {
		return nil
	}
	return residentOn(pod.Spec.NodeName, pod, requestsOf(pod))
}

func residentOn(node string, pod *corev1.Pod, requests []amount) *Resident {
	_, repelling := AffinityTerms(pod)
	owner := metav1.GetControllerOfNoCopy(pod)
	r := &Resident{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Labels: pod.Labels,
			OwnerReferences: pod.OwnerReferences, CreationTimestamp: pod.CreationTimestamp,
		},
		Node: node, priority: scheduling.PodPriority(pod),
		Ready: slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}),
		requests: requests, ports: portsOf(pod), repels: termsOf(pod, repelling),
		comesWithNode: owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node"),
	}
	for _, volume := range pod.Spec.Volumes {
		if isStorage(volume) {
			r.volumes = append(r.volumes, volume)
		}
	}
	return r
}
