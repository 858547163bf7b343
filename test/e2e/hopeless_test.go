package e2e

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func pinnedTo(instance string) adjustment {
	return func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.NodeSelector[corev1.LabelHostname] = lab.NodeName(instance)
	}
}

// The surge timeout would outlast the test.
func TestPinnedPodIsEvictedAtOnce(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 1)
		s.populate(0, 1, lab.Workload{Name: "web", Replicas: 2, Adjust: pinnedTo(leaving[0])})
		s.expectForeseen(leaving, 2, "evict", "pinned")

		drive(s, leaving...)()

		if report := s.report(); len(report.Orphaned) > 0 || len(report.Stops) != 2 {
			s.t.Errorf("%v were released, and %d pods stopped; want none, and 2", report.Orphaned, len(report.Stops))
		}
	})
}

func TestPodWhoseTemplateNamesItsNodeIsEvictedOnlyOnce(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.populate(0, 1, lab.Workload{Name: "web", Adjust: func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.NodeName = lab.NodeName(leaving[0])
	}})
	// A pod that is as old as the cordon would count as one that has come back.
	time.Sleep(time.Second)

	s.drain(leaving).expectExit(1, "unmovable")

	if report := s.expectGraceful(); len(report.Orphaned) > 0 || len(report.Stops) != 1 {
		t.Errorf("%v were released, and %d pods stopped; want none, and 1", report.Orphaned, len(report.Stops))
	}
}

func TestBudgetThatCanNeverAllowAnEvictionStrandsNoPod(t *testing.T) {
	t.Parallel()
	for cause, breakBudget := range map[string]func(*scene){
		"neither minAvailable nor maxUnavailable": func(s *scene) { s.addBudgetOverAll(&policyv1.PodDisruptionBudgetSpec{}) },
		"SyncFailed": func(s *scene) {
			s.addJob(lab.Workload{Name: "nightly", Adjust: func(spec *appsv1.DeploymentSpec) {
				spec.Template.Spec.NodeSelector["lab/nowhere"] = "true"
			}})
			s.addBudgetOverAll(maxUnavailable(1))
			s.awaitFailedBudget()
		},
	} {
		t.Run(cause, func(t *testing.T) {
			s := newScene(t, lab.Settings{DrainTimeout: 50 * time.Second})
			leaving := s.populate(1, 1, lab.Workload{Name: "web", Replicas: 2})
			breakBudget(s)
			s.expectForeseen(leaving, 2, "blocked", cause)

			s.drain(leaving, "--timeout=5s").expectExit(1, cause)
			if released := s.report().Orphaned; len(released) > 0 {
				t.Fatalf("%v were released", released)
			}
			s.expectOnlyCordon(leaving...)

			// A machine that goes strands nothing, so the replacements come first.
			s.scaleIn(leaving...)
			if report := s.report(); report.Lowest["web"] != 2 || len(report.Killed) > 0 {
				t.Errorf("web was down to %d Ready pods, and %v were killed", report.Lowest["web"], report.Killed)
			}
		})
	}
}

func TestPodThatIsNotReadyAndThatItsBudgetHoldsIsSurged(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 1, lab.Workload{Name: "web", Budget: minAvailable(1)})
		s.makeUnready(s.pods()[0].Name)
		s.expectForeseen(leaving, 1, "surge", "not Ready")

		drive(s, leaving...)()

		s.expectGraceful()
	})
}

// populateSpread leaves the seventh pod no place, with two on each spare node, for as long as the leaving node exists.
func (s *scene) populateSpread(others ...lab.Workload) (leaving []string) {
	s.t.Helper()
	return s.populate(1, 3, append(others,
		lab.Workload{Name: "web", Replicas: 7, Startup: time.Second, Adjust: all(rolling(1, 0), spreadOverZones,
			func(spec *appsv1.DeploymentSpec) {
				spec.Template.Spec.TopologySpreadConstraints[0].TopologyKey = corev1.LabelHostname
			})})...)
}

func TestSpreadThatCountsTheCordonedNodeKeepsAllItsPodsAndFailsWithTheCause(t *testing.T) {
	const cause = "a spread constraint counts the cordoned node"
	s := newScene(t, lab.Settings{})
	leaving := s.populateSpread()
	s.dryRun(leaving).says(6, ` surge `).says(1, ` blocked +`+cause).says(1, "the drain will fail")

	s.drain(leaving, "--surge-timeout=20s").expectExit(1, "Pods: 6 surged", cause, "nodeTaintsPolicy: Honor")

	s.expectNoDip()
	s.expectOnlyCordon(leaving...)
}

func TestPodThatOnlyTheMachinesGoingMakesRoomForIsEvictedLast(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populateSpread(lab.Workload{Name: "slow", Shutdown: 25 * time.Second})
	s.observe(s.hookNotices(leaving...)...).says(6, `would surge.*/web-`).says(1, `would evict.*counts the cordoned node`)

	s.scaleIn(leaving...)

	report := s.expectGraceful()
	if stops := stopsOf(report, "web"); report.Lowest["web"] != 6 || len(stops) != 7 || len(stops[6].Beside) > 0 {
		t.Errorf("web was down to %d Ready pods, with the stops %v; want 6, and the last pod alone on its node",
			report.Lowest["web"], stops)
	}
}

func TestSurgeTimeoutCutsMinReadySecondsNoShorter(t *testing.T) {
	const settling = 25 * time.Second
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Startup: time.Second, Adjust: func(spec *appsv1.DeploymentSpec) {
		spec.MinReadySeconds = int32(settling.Seconds())
	}})

	s.drain(leaving, "--surge-timeout=15s").expectDrained("1 surged")

	if report := s.expectNoDip(); report.Stops[0].At.Sub(report.Births[0].At) < settling-time.Second {
		t.Errorf("the old pod was stopped %v after its replacement was created", report.Stops[0].At.Sub(report.Births[0].At))
	}
}

func TestPodIsNotCalledSurgedForTheLateReplacementOfASiblingThatFellBack(t *testing.T) {
	s := newScene(t, lab.Settings{})
	nodes := s.launch(s.Name, 2)
	// No scheduler takes these pods, so the test decides which get a node.
	s.addDeployment(lab.Workload{
		Name: "web", Replicas: 2, Startup: time.Second,
		Adjust: func(spec *appsv1.DeploymentSpec) {
			spec.Template.Spec.SchedulerName = "none"
		},
	})
	for _, pod := range s.pods() {
		s.bind(pod.Name, nodes[0])
	}
	s.populate(0, 0)
	drain := s.drain(nodes[:1], "--surge-timeout=15s", "--evict-after-timeout")
	drain.awaitOutput("evicted: the surge has timed out")
	var pending []corev1.Pod
	s.await("both replacements", func() bool {
		pending = slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
		return len(pending) == 2 && len(s.podsOn(nodes[0])) == 1
	})

	s.bind(slices.MinFunc(pending, func(a, b corev1.Pod) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	}).Name, nodes[1])

	drain.expectDrained("Pods: 2 evicted")
}
