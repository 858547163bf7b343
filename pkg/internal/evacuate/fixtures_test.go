package evacuate

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var (
	noon    = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	relaxed = Order{Deadline: noon.Add(24 * time.Hour), SurgeTimeout: 10 * time.Minute}
)

func pendingPod(uid, node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			UID: types.UID(uid), Labels: map[string]string{hashLabel: "abc"}, Annotations: map[string]string{},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "rs", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node},
	}
}

func makeReady(pod *corev1.Pod, since time.Time) *corev1.Pod {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)}}
	return pod
}

func readyPod(uid, node string) *corev1.Pod {
	return makeReady(pendingPod(uid, node), noon.Add(-time.Hour))
}

func newWorkload(maxSurge int32, pods ...*corev1.Pod) *workload {
	return &workload{pods: pods, deployment: &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "deployment"},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(len(pods))), Strategy: appsv1.DeploymentStrategy{
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(maxSurge))},
		}},
	}}
}
