package e2e

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// appsOn lists those that have a pod on the instance's node that fits.
func (s *scene) appsOn(instance string, fits func(*corev1.Pod) bool) (apps []string) {
	for _, pod := range s.podsOn(instance) {
		if fits(&pod) {
			apps = append(apps, pod.Labels["app"])
		}
	}
	return slices.Sorted(slices.Values(apps))
}

func TestDaemonSetsPodsGetAShutdownOnceVolumesHaveDetached(t *testing.T) {
	s := newScene(t, lab.Settings{VolumeDetachTimeout: time.Hour})
	leaving := s.launch(s.Name, 1)
	s.addDaemonSet(lab.Workload{Name: "agent", Shutdown: 6 * time.Second})
	s.addDaemonSet(lab.Workload{Name: "cni", Adjust: func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.PriorityClassName = "system-node-critical"
	}})
	s.addDaemonSet(lab.Workload{Name: "proxy", Adjust: tolerating("")})
	s.populate(0, 1, lab.Workload{Name: "web"})
	s.attachVolume(leaving[0])
	s.dryRun(leaving).says(3, ` leave `)
	s.observe(s.hookNotices(leaving...)...).says(2, `would evict.*stopped last`).says(1, `would leave.*/proxy-`).says(0,
		"would dip")
	expectServing := func(want ...string) {
		t.Helper()
		if got := s.appsOn(leaving[0], witness.Serves); !slices.Equal(got, want) {
			t.Errorf("%v serve, want %v", got, want)
		}
	}

	letGo := s.holdMachines()
	await := byHook(s, leaving...)
	s.await("web to be gone", func() bool { return len(s.podsOn(leaving[0])) == 3 })
	time.Sleep(4 * time.Second)
	expectServing("agent", "cni", "proxy")
	s.kubectl("delete", "volumeattachment", s.Name)
	s.await("the agent to be stopping", func() bool { return len(s.appsOn(leaving[0], witness.Serves)) < 3 })
	expectServing("cni", "proxy")
	s.awaitCompletionAttempt()

	if left := s.appsOn(leaving[0], func(*corev1.Pod) bool { return true }); !slices.Equal(left, []string{"proxy"}) {
		t.Errorf("%v were there when the machine was let go", left)
	}
	letGo()
	await()
}

func TestDaemonSetsPodHoldsTheMachineForABoundedTime(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.addDaemonSet(lab.Workload{Name: "agent", Grace: time.Hour, Shutdown: time.Hour})
	s.populate(0, 0)

	s.scaleIn(leaving...)

	s.awaitEvent("", "DrainEvicted", "stopped last")
}
