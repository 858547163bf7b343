package e2e

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// It has no subtests, since those start last and would add their minutes to the package's.
func TestPodThatTakesMinutesToStartIsWaitedFor(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.addDeployment(lab.Workload{Name: "web", Startup: 2 * time.Minute})
	s.patchPod(s.pods()[0].Name, `{"metadata": {"annotations": {"lab/startup": "1s"}}}`)
	s.populate(0, 1)

	s.scaleIn(leaving...)

	s.expectNoDip()
}

func TestWorkloadThatCanRunOneMorePodNeverDips(t *testing.T) {
	t.Parallel()
	on := func(nodes int, workloads ...lab.Workload) func(*scene) []string {
		return func(s *scene) []string { return s.populate(nodes, nodes, workloads...) }
	}
	for name, tc := range map[string]struct {
		arrange func(*scene) (leaving []string)
		// peak is web's replicas and its maxSurge, which by default is a quarter of them, rounded up.
		peak int
	}{
		"one replica":              {on(1, lab.Workload{Name: "web"}), 2},
		"minAvailable 1":           {on(1, lab.Workload{Name: "web", Budget: minAvailable(1)}), 2},
		"minAvailable 100%":        {on(1, lab.Workload{Name: "web", Replicas: 2, Budget: allAvailable()}), 3},
		"maxUnavailable 0":         {on(1, lab.Workload{Name: "web", Budget: maxUnavailable(0)}), 2},
		"all replicas on one node": {on(1, lab.Workload{Name: "web", Replicas: 4, Adjust: rolling(2, 1)}), 6},
		"replicas on three nodes":  {on(3, lab.Workload{Name: "web", Replicas: 3, Budget: minAvailable(3)}), 4},
		"anti-affinity": {
			on(2, lab.Workload{Name: "web", Replicas: 2, Adjust: antiAffinity(corev1.LabelHostname)}), 3,
		},
		"a spread over zones": {func(s *scene) []string {
			leaving := s.launchIn("a", "b")
			s.populate(0, 0, lab.Workload{Name: "web", Replicas: 2, Adjust: spreadOverZones})
			s.launchIn("a", "b")
			return leaving
		}, 3},
		"one budget over several Deployments": {func(s *scene) []string {
			s.addBudgetOverAll(maxUnavailable(0))
			return s.populate(1, 1, lab.Workload{Name: "web"}, lab.Workload{Name: "api", Replicas: 2},
				lab.Workload{Name: "slow", Startup: 6 * time.Second})
		}, 2},
		"an autoscaler with min = max": {func(s *scene) []string {
			leaving := s.populate(1, 1, lab.Workload{Name: "web", Replicas: 2, Budget: minAvailable(2)})
			s.kubectl("autoscale", "deployment", "web", "--min=2", "--max=2")
			return leaving
		}, 3},
		"a quota with room for one of two": {func(s *scene) []string {
			leaving := s.populate(1, 1, lab.Workload{Name: "web", Replicas: 2, Adjust: rolling(2, 0), Startup: 5 * time.Second})
			s.limitPods(3)
			return leaving
		}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			eitherWay(t, func(s *scene, drive driver) {
				leaving := tc.arrange(s)

				drive(s, leaving...)()

				report := s.expectNoDip()
				expectNonePlaced(s.t, report, leaving)
				if report.Peak["web"] != tc.peak {
					s.t.Errorf("web had at most %d pods at once, want %d", report.Peak["web"], tc.peak)
				}
			})
		})
	}
}

func TestOldPodStaysForMinReadySeconds(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		const settling = 8 * time.Second
		leaving := s.populate(1, 1, lab.Workload{Name: "web", Adjust: func(spec *appsv1.DeploymentSpec) {
			spec.MinReadySeconds = int32(settling.Seconds())
		}})

		drive(s, leaving...)()

		stopped := s.expectNoDip().Stops[0].At
		for _, c := range s.pods()[0].Status.Conditions {
			if c.Type == corev1.PodReady && stopped.Before(c.LastTransitionTime.Add(settling)) {
				s.t.Errorf("the old pod was stopped at %v, and the new one is Ready since %v", stopped, c.LastTransitionTime)
			}
		}
	})
}

func TestOldPodStaysUntilTheReadinessGateOpens(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		openGateAfter := func(pause time.Duration) {
			var waiting []corev1.Pod
			s.await("a pod at the gate", func() bool {
				waiting = slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool {
					return pod.Status.Phase != corev1.PodRunning ||
						slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == "lab/gate" })
				})
				return len(waiting) > 0
			})
			time.Sleep(pause)
			s.openGate(waiting[0].Name)
		}
		leaving := s.launch(s.Name, 1)
		s.addDeployment(lab.Workload{Name: "web", Adjust: gated})
		openGateAfter(0)
		s.populate(0, 1)

		await := drive(s, leaving...)
		openGateAfter(4 * time.Second)
		await()

		s.expectNoDip()
	})
}

func TestOldPodServesWhileItsReplacementLacksANode(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		// Neither rule is what keeps the replacements out.
		leaving := s.launchIn("a")
		s.populate(0, 0, lab.Workload{Name: "web", Adjust: antiAffinity(corev1.LabelHostname)},
			lab.Workload{Name: "api", Adjust: spreadOverZones})

		await := drive(s, leaving...)
		s.awaitLog("a replacement has no node to run on")
		time.Sleep(6 * time.Second)
		s.launchIn("b")
		await()

		s.expectNoDip()
	})
}
