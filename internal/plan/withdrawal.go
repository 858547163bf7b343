package plan

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

// WithdrawnAnnotation is on a pod that has been taken out of its Services. Its value is a withdrawal.
const WithdrawnAnnotation = "lifeboat/withdrawn"

const withdrawalVersion = 1

// A withdrawal is the stored record of that.
type withdrawal struct {
	Version int       `json:"version"`
	At      time.Time `json:"at"`
	Until   time.Time `json:"until"`
	// Interrupted is whether the kubelet has made the pod Ready meanwhile.
	Interrupted bool `json:"interrupted,omitempty"`
}

// A Withdrawal is one patch of the pod's status, which adds the annotation and makes the pod not Ready.
type Withdrawal struct {
	Annotation string
	// Trial is for a dry run of the pod's eviction, which has to pass first. It is nil if nothing could refuse that.
	Trial *metav1.DeleteOptions
}

// IsWithdrawn is never true of a pod that its ReplicaSet has, whatever annotation is left on it.
func IsWithdrawn(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, WithdrawnAnnotation) && IsSurging(pod)
}

// withdrawalOf is zero unless the record can be read, and ends within the limit.
func withdrawalOf(pod *corev1.Pod, now time.Time) (record withdrawal) {
	if !IsWithdrawn(pod) || json.Unmarshal([]byte(pod.Annotations[WithdrawnAnnotation]), &record) != nil ||
		record.Version != withdrawalVersion || record.Until.Sub(now) > config.MaxWithdrawDelay+time.Minute {
		return withdrawal{}
	}
	return record
}

// WithdrawalEnds is when a withdrawn pod's delay is over. It is zero for any other.
func WithdrawalEnds(pod *corev1.Pod, now time.Time) time.Time { return withdrawalOf(pod, now).Until }

// String cannot fail to encode: the record has only times that are near the present.
func (w withdrawal) String() string {
	text, _ := json.Marshal(withdrawal{withdrawalVersion, w.At.UTC(), w.Until.UTC(), w.Interrupted})
	return string(text)
}

// reinstated is a pod that its kubelet may make Ready again, as that does within 10 s.
func reinstated(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	delete(pod.Annotations, WithdrawnAnnotation)
	return pod
}
