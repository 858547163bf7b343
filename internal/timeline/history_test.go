package timeline

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRolloutsPodsShareARowWhetherReleasedOrNot(t *testing.T) {
	set := metav1.OwnerReference{Kind: "ReplicaSet", Name: "web-abc", Controller: new(true)}
	rollout := metav1.OwnerReference{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "web"}
	for _, meta := range []metav1.ObjectMeta{
		{Labels: map[string]string{"rollouts-pod-template-hash": "abc"}, OwnerReferences: []metav1.OwnerReference{set}},
		{OwnerReferences: []metav1.OwnerReference{rollout}},
	} {
		if got := workloadOf(&corev1.Pod{ObjectMeta: meta}); got != (workload{"", "Rollout", "web"}) {
			t.Errorf("%+v: got %+v", meta, got)
		}
	}
}
