package evacuate

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestEachKindOfPodGetsItsDecision(t *testing.T) {
	annotated := func(pairs ...string) func(*situation) {
		return func(s *situation) {
			for i := 0; i < len(pairs); i += 2 {
				s.pod.Annotations[pairs[i]] = pairs[i+1]
			}
		}
	}
	maxSurge := func(value string) func(*situation) {
		return func(s *situation) {
			s.workload.deployment.Spec.Strategy.RollingUpdate.MaxSurge = new(intstr.Parse(value))
		}
	}
	for name, tc := range map[string]struct {
		change func(*situation)
		want   Action
	}{
		"a Deployment's":             {annotated(), Surge},
		"maxSurge 1% rounds up":      {maxSurge("1%"), Surge},
		"maxSurge 0":                 {maxSurge("0"), Evict},
		"maxSurge 0%":                {maxSurge("0%"), Evict},
		"Recreate":                   {func(s *situation) { s.workload.deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }, Evict},
		"opted out":                  {annotated("lifeboat/surge", "false"), Evict},
		"not Ready":                  {func(s *situation) { s.pod.Status.Conditions = nil }, Evict},
		"another controller's":       {func(s *situation) { s.workload, s.pod.OwnerReferences[0].Kind = nil, "StatefulSet" }, Evict},
		"bare":                       {func(s *situation) { s.workload, s.pod.OwnerReferences = nil, nil }, Evict},
		"a DaemonSet's":              {func(s *situation) { s.workload, s.pod.OwnerReferences[0].Kind = nil, "DaemonSet" }, Leave},
		"static":                     {annotated(corev1.MirrorPodAnnotationKey, "x"), Leave},
		"finished":                   {func(s *situation) { s.pod.Status.Phase = corev1.PodSucceeded }, Leave},
		"terminating":                {func(s *situation) { s.pod.DeletionTimestamp = new(metav1.NewTime(noon)) }, Await},
		"asks lifeboat to wait":      {annotated("lifeboat/wait", "true", "lifeboat/surge", "true"), Await},
		"asks Karpenter to wait":     {annotated("karpenter.sh/do-not-disrupt", "true"), Await},
		"asks the autoscaler":        {annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), Await},
		"lets only lifeboat move it": {annotated("karpenter.sh/do-not-disrupt", "true", "lifeboat/surge", "true"), Surge},
	} {
		pod := readyPod("a", "leaving")
		s := situation{pod: pod, workload: newWorkload(1, pod)}
		tc.change(&s)
		if got := decide(s.pod, s.workload); got.Action != tc.want || got.Reason == "" {
			t.Errorf("%s: got %+v, want %s", name, got, tc.want)
		}
	}
}
