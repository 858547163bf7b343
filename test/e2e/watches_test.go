package e2e

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func TestSilentWatchDoesNotPassANodeForEmpty(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.must(s.Isolate())
	leaving := s.launch(s.Name, 1)
	s.addStatefulSet(lab.Workload{Name: "late", Adjust: func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.SchedulerName = "slow"
	}})
	s.watch()
	watching := make(chan struct{}, 1)
	s.Observe(func(call lab.Call) {
		if call.Watches {
			select {
			case watching <- struct{}{}:
			default:
			}
			<-t.Context().Done()
		}
	})

	await := byHook(s, leaving...)
	s.await("a watch", func() bool { return len(watching) > 0 })
	s.bind("late-0", leaving[0])
	await()

	if report := s.report(); len(report.Killed) > 0 || len(report.Stops) != 1 {
		t.Errorf("%v were killed and %d pods stopped, want the late one stopped", report.Killed, len(report.Stops))
	}
}

func TestCriticalPodIsSurgedBeforeThoseOfOtherNodes(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 6)
	var workloads []lab.Workload
	for i, instance := range leaving {
		workloads = append(workloads, lab.Workload{Name: fmt.Sprint("app-", i), Adjust: func(spec *appsv1.DeploymentSpec) {
			spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
					Weight: 100,
					Preference: corev1.NodeSelectorTerm{
						MatchExpressions: []corev1.NodeSelectorRequirement{
							{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{lab.NodeName(instance)}},
						},
					},
				}},
			}}
			if i == len(leaving)-1 {
				spec.Template.Spec.PriorityClassName = "system-cluster-critical"
			}
		}})
	}
	s.populate(0, 0, workloads...)
	s.launch(s.Name, 1)

	s.drain(leaving).expectDrained()

	if released := s.expectNoDip().Orphaned; slices.Index(released, "app-5") != 0 {
		t.Errorf("pods were released in the order %v, want app-5 first", released)
	}
}

func TestMaxSurgeHoldsThoughNoWatchShowsTheCommandsOwnCordons(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(3, 0, lab.Workload{Name: "api", Replicas: 3, Adjust: antiAffinity(corev1.LabelHostname)})
	proxy, err := s.Proxy(func(r *http.Request) {
		if r.URL.Path == "/api/v1/nodes" && r.URL.Query().Has("watch") {
			<-r.Context().Done()
		}
	})
	s.must(err)
	t.Cleanup(proxy.Close)

	drain := s.drain(leaving, "--server="+proxy.URL)
	s.await("a release", func() bool { return len(s.released()) > 0 })
	time.Sleep(2 * time.Second)
	if released := len(s.released()); released != 1 {
		t.Errorf("%d pods are released, want 1", released)
	}
	s.launch(s.Name, 3)
	drain.expectDrained()
	s.expectNoDip()
}

func TestPodThatTurnsReadyJustBeforeItsEvictionIsSurged(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})
	pod := s.podsOf("web")[0].Name
	s.makeUnready(pod)
	var once sync.Once
	proxy, err := s.Proxy(func(r *http.Request) {
		if path.Base(r.URL.Path) == "eviction" {
			once.Do(func() { s.patchPod(pod, `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`, "status") })
		}
	})
	s.must(err)
	t.Cleanup(proxy.Close)

	s.drain(leaving, "--server="+proxy.URL).expectDrained("Pods: 1 surged")
}
