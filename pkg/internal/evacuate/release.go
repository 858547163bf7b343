package evacuate

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations that lifeboat sets. It adds no label, which would change the pod's Cilium identity.
const (
	releasedAnnotation    = "lifeboat/released"
	surgeFailedAnnotation = "lifeboat/surge-failed"

	releaseVersion = 1
	hashLabel      = appsv1.DefaultDeploymentUniqueLabelKey
)

// A release is the stored record of a pod having been taken from its ReplicaSet.
type release struct {
	Version int       `json:"version"`
	Hash    string    `json:"hash"`
	Floor   int       `json:"floor"`
	At      time.Time `json:"at"`
}

// isReleased is false again once a controller has adopted the pod, whoever restored the label.
func isReleased(pod *corev1.Pod) bool {
	_, recorded := pod.Annotations[releasedAnnotation]
	return recorded && metav1.GetControllerOfNoCopy(pod) == nil
}

func releaseOf(pod *corev1.Pod) (release, error) {
	var record release
	err := json.Unmarshal([]byte(pod.Annotations[releasedAnnotation]), &record)
	if err != nil || record.Version != releaseVersion || record.Hash == "" || record.Floor < 1 || record.At.IsZero() {
		return release{}, errors.New("its " + releasedAnnotation + " annotation is not one that this lifeboat can read")
	}
	return record, nil
}

// released is the pod taken from its ReplicaSet, which then starts a replacement while this
// one stays in its Services and budgets. Scaling up would not do: on the way down the
// controller deletes the new pod, and autoscalers and GitOps tools fight the change.
func released(pod *corev1.Pod, w *workload, now time.Time) (*corev1.Pod, error) {
	record, err := json.Marshal(release{Version: releaseVersion, Hash: pod.Labels[hashLabel], Floor: w.floor(), At: now.UTC()})
	if err != nil {
		return nil, err
	}
	pod = pod.DeepCopy()
	delete(pod.Labels, hashLabel)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, releasedAnnotation, string(record))
	pod.OwnerReferences = slices.DeleteFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.UID == w.deployment.UID || owner.Controller != nil && *owner.Controller
	})
	// An owner that does not control keeps garbage collection working, and Argo CD from pruning.
	pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{
		APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "Deployment", Name: w.deployment.Name, UID: w.deployment.UID,
	})
	return pod, nil
}

// restored is the pod ready for its ReplicaSet to adopt, and marked not to be surged again.
func restored(pod *corev1.Pod, now time.Time) (*corev1.Pod, error) {
	record, err := releaseOf(pod)
	if err != nil {
		return nil, err
	}
	pod = pod.DeepCopy()
	metav1.SetMetaDataLabel(&pod.ObjectMeta, hashLabel, record.Hash)
	delete(pod.Annotations, releasedAnnotation)
	pod.Annotations[surgeFailedAnnotation] = now.UTC().Format(time.RFC3339)
	return pod, nil
}
