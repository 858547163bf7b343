package plan

import (
	"encoding/json"
	"errors"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/lru"
)

// What a release changes on a pod. It adds no label, which would change the pod's Cilium identity.
const (
	ReleasedAnnotation    = "lifeboat/released"
	SurgeFailedAnnotation = "lifeboat/surge-failed"
	HashLabel             = appsv1.DefaultDeploymentUniqueLabelKey
	RolloutHashLabel      = "rollouts-pod-template-hash"
)

// HashLabels tell the ReplicaSets of a Deployment apart, and those of a Rollout.
var HashLabels = []string{HashLabel, RolloutHashLabel}

// failureMemory is how long a failed surge is not tried again. A pod that is still there
// by then is held by its PodDisruptionBudget, and room may have been made meanwhile.
const failureMemory = 30 * time.Second

// The versions of a release. The first, which is only read, left the pod with no controller. The second makes its
// Deployment that. The third is of a Rollout's pod, whose hash has another label.
const (
	orphaningRelease   = 1
	controllingRelease = 2
	rolloutRelease     = 3
)

// A release is the stored record of a pod having been taken from its ReplicaSet.
type release struct {
	Version int    `json:"version"`
	Hash    string `json:"hash"`
	Floor   int    `json:"floor"`
	// Replicas is what the Deployment asked for then, or the Rollout's ReplicaSet. Version 1 does not say.
	Replicas int       `json:"replicas,omitempty"`
	At       time.Time `json:"at"`
}

// wasReleased stays true for a pod that was given back to be surged alone, or to be evicted.
func wasReleased(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, ReleasedAnnotation)
}

// IsReleased is whether the pod has been taken from its ReplicaSet.
func IsReleased(pod *corev1.Pod) bool {
	if !wasReleased(pod) {
		return false
	}
	controller := metav1.GetControllerOfNoCopy(pod)
	return controller == nil || TakesReleases(*controller)
}

// TakesReleases is whether the owner is of a kind that pods are released to.
func TakesReleases(owner metav1.OwnerReference) bool {
	return owner.Kind == "Deployment" || IsRollout(owner)
}

// IsSurging is whether the pod is released, and has yet to be given back or told to stop.
func IsSurging(pod *corev1.Pod) bool { return IsReleased(pod) && isActive(pod) }

// ReleasedBefore is whether the pod's replacement had been asked for by then.
func ReleasedBefore(pod *corev1.Pod, then time.Time) bool {
	return IsReleased(pod) && !releasedAt(pod).IsZero() && releasedAt(pod).Before(then)
}

func releasedAt(pod *corev1.Pod) time.Time {
	record, _ := releaseOf(pod)
	return record.At
}

// MayReplace is whether a pod comes from the ReplicaSet that another was released from.
func MayReplace(pod, released *corev1.Pod) bool {
	return pod.Namespace == released.Namespace && HashOf(pod) == HashOf(released)
}

// awaitsAdoption is whether a released pod has its label and no controller, whoever saw to that.
func awaitsAdoption(pod *corev1.Pod) bool {
	return wasReleased(pod) && metav1.GetControllerOfNoCopy(pod) == nil && pod.Labels[HashLabelOf(pod)] != ""
}

func surgeJustFailed(pod *corev1.Pod, now time.Time) bool {
	text, marked := pod.Annotations[SurgeFailedAnnotation]
	if !marked {
		return false
	}
	failed, err := time.Parse(time.RFC3339, text)
	return err == nil && now.Sub(failed).Abs() < failureMemory
}

// parsedReleases are by their text. Every pass asks for each many times, and parsing was a quarter of its work.
var parsedReleases = lru.New(10_000)

func releaseOf(pod *corev1.Pod) (release, error) {
	text := pod.Annotations[ReleasedAnnotation]
	if known, ok := parsedReleases.Get(text); ok {
		return known.(release), nil
	}
	var record release
	if err := json.Unmarshal([]byte(text), &record); err != nil || !record.isValid() {
		return release{}, errors.New("its " + ReleasedAnnotation + " annotation is not one that this lifeboat can read")
	}
	parsedReleases.Add(text, record)
	return record, nil
}

func (r release) isValid() bool {
	isKnown := r.Version >= orphaningRelease && r.Version <= rolloutRelease
	return isKnown && r.Hash != "" && len(content.IsLabelValue(r.Hash)) == 0 &&
		r.Floor >= 1 && r.Replicas >= 0 && !r.At.IsZero()
}

// annotate cannot fail to encode: the record has only numbers, a label's value and the present time.
func (r release) annotate(pod *corev1.Pod) {
	text, _ := json.Marshal(r)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, ReleasedAnnotation, string(text))
}

// HashLabelOf prefers a Rollout's. Its pods have both if it takes its template from a Deployment's ReplicaSet.
func HashLabelOf(pod *corev1.Pod) string {
	isOfRollout := pod.Labels[RolloutHashLabel] != ""
	if !isOfRollout && wasReleased(pod) {
		record, _ := releaseOf(pod)
		isOfRollout = record.Version == rolloutRelease
	}
	if isOfRollout {
		return RolloutHashLabel
	}
	return HashLabel
}

// HashOf is the hash that a pod carries, or carried until it was released. It is empty if there is none.
func HashOf(pod *corev1.Pod) string {
	if hash := pod.Labels[HashLabelOf(pod)]; hash != "" || !IsReleased(pod) {
		return hash
	}
	record, _ := releaseOf(pod)
	return record.Hash
}

// selects goes by the labels that a pod had before it was released. No selector selects all.
func selects(selector labels.Selector, pod *corev1.Pod) bool {
	return selector == nil || selector.Matches(labelsBeforeRelease(pod))
}

// labelsBeforeRelease must not be changed.
func labelsBeforeRelease(pod *corev1.Pod) labels.Set {
	if !IsReleased(pod) {
		return pod.Labels
	}
	before := labels.Set{HashLabelOf(pod): HashOf(pod)}
	maps.Copy(before, pod.Labels)
	return before
}
