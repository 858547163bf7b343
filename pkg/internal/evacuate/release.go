package evacuate

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
)

// Annotations that lifeboat sets. It adds no label, which would change the pod's Cilium identity.
const (
	releasedAnnotation    = "lifeboat/released"
	surgeFailedAnnotation = "lifeboat/surge-failed"

	releaseVersion = 1
	hashLabel      = appsv1.DefaultDeploymentUniqueLabelKey

	// failureMemory is how long a failed surge is not tried again. A pod that is still
	// there by then is held by its budget, and room may have been made meanwhile.
	failureMemory = 30 * time.Second
)

// A release is the stored record of a pod having been taken from its ReplicaSet.
type release struct {
	Version int       `json:"version"`
	Hash    string    `json:"hash"`
	Floor   int       `json:"floor"`
	At      time.Time `json:"at"`
}

// wasReleased stays true after a controller has adopted the pod, until it is tidied.
func wasReleased(pod *corev1.Pod) bool {
	_, recorded := pod.Annotations[releasedAnnotation]
	return recorded
}

func isReleased(pod *corev1.Pod) bool {
	return wasReleased(pod) && metav1.GetControllerOfNoCopy(pod) == nil
}

// ReleasedBefore is whether the pod's replacement had been asked for by then.
func ReleasedBefore(pod *corev1.Pod, then time.Time) bool {
	record, err := releaseOf(pod)
	return isReleased(pod) && err == nil && record.At.Before(then)
}

// awaitsAdoption is whether a released pod has its label back, whoever restored it.
func awaitsAdoption(pod *corev1.Pod) bool { return isReleased(pod) && pod.Labels[hashLabel] != "" }

func surgeJustFailed(pod *corev1.Pod, now time.Time) bool {
	failed, err := time.Parse(time.RFC3339, pod.Annotations[surgeFailedAnnotation])
	return err == nil && now.Sub(failed).Abs() < failureMemory
}

// parsedReleases are by their text. Every pass asks for each many times, and parsing was a quarter of its work.
var parsedReleases = lru.New(10_000)

func releaseOf(pod *corev1.Pod) (release, error) {
	text := pod.Annotations[releasedAnnotation]
	if known, ok := parsedReleases.Get(text); ok {
		return known.(release), nil
	}
	var record release
	err := json.Unmarshal([]byte(text), &record)
	if err != nil || record.Version != releaseVersion || record.Hash == "" || len(content.IsLabelValue(record.Hash)) > 0 || record.Floor < 1 || record.At.IsZero() {
		return release{}, errors.New("its " + releasedAnnotation + " annotation is not one that this lifeboat can read")
	}
	parsedReleases.Add(text, record)
	return record, nil
}

// hashOf is the hash that a pod carries, or carried until it was released. It is empty if there is none.
func hashOf(pod *corev1.Pod) string {
	if hash := pod.Labels[hashLabel]; hash != "" || !isReleased(pod) {
		return hash
	}
	record, _ := releaseOf(pod)
	return record.Hash
}

// released is the pod taken from its ReplicaSet, which then starts a replacement while this
// one stays in its Services and budgets. Scaling up would not do: on the way down the
// controller deletes the new pod, and autoscalers and GitOps tools fight the change.
func released(pod *corev1.Pod, w *workload, now time.Time) (*corev1.Pod, error) {
	record, err := json.Marshal(release{Version: releaseVersion, Hash: pod.Labels[hashLabel], Floor: w.floor(), At: now.UTC()})
	if err != nil {
		return nil, err
	}
	pod = tidied(pod, w)
	delete(pod.Labels, hashLabel)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, releasedAnnotation, string(record))
	pod.OwnerReferences = slices.DeleteFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Controller != nil && *owner.Controller
	})
	// An owner that does not control keeps garbage collection working, and Argo CD from pruning.
	pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{
		APIVersion: appsv1.SchemeGroupVersion.String(), Kind: w.kind, Name: w.name, UID: w.uid,
	})
	return pod, nil
}

// restored is the pod ready for its ReplicaSet to adopt.
func restored(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	metav1.SetMetaDataLabel(&pod.ObjectMeta, hashLabel, hashOf(pod))
	return pod
}

// failed is the pod restored, and marked to be evicted rather than surged again.
func failed(pod *corev1.Pod, now time.Time) *corev1.Pod {
	pod = restored(pod)
	pod.Annotations[surgeFailedAnnotation] = now.UTC().Format(time.RFC3339)
	return pod
}

// tidied is an adopted pod as it was before its release.
func tidied(pod *corev1.Pod, w *workload) *corev1.Pod {
	pod = pod.DeepCopy()
	delete(pod.Annotations, releasedAnnotation)
	delete(pod.Annotations, surgeFailedAnnotation)
	pod.OwnerReferences = slices.DeleteFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return w.deployment != nil && owner.UID == w.uid
	})
	return pod
}
