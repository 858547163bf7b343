package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// holdMachines keeps the hooks' machines until the result is called, so that a test can look at them.
func (s *scene) holdMachines() (letGo func()) {
	s.Cloud.SetFailing("CompleteLifecycleAction", true)
	return func() { s.Cloud.SetFailing("CompleteLifecycleAction", false) }
}

func (s *scene) awaitCompletionAttempt() {
	s.t.Helper()
	s.awaitLog("could not complete the lifecycle action")
}

func TestHookEvictsWhatItCannotSurgeAndLeavesDaemonSetsThatWouldComeBack(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.addDaemonSet(lab.Workload{Name: "agent", Adjust: tolerating("")})
	s.addJob(lab.Workload{Name: "batch"})
	s.addBarePod(lab.Workload{Name: "bare", Adjust: mounting(emptyDir)})
	s.populate(0, 1)

	letGo := s.holdMachines()
	await := byHook(s, leaving...)
	s.awaitCompletionAttempt()
	if left := s.podsOn(leaving[0]); len(left) != 1 || left[0].Labels["app"] != "agent" || !witness.Serves(&left[0]) {
		t.Errorf("%d pods are left, want only the DaemonSet's, serving", len(left))
	}
	letGo()

	await()
	s.await("the Job's next pod", func() bool { return len(s.podsOf("batch")) == 1 })
	s.expectGraceful()
	s.awaitEvent(lab.NodeName(leaving[0]), "DrainStarted", leaving[0])
	s.awaitEvent(lab.NodeName(leaving[0]), "Drained", "Pods left: 0")
}

func TestStatefulSetsNextPodOfTheSameNameIsUntouched(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 1)
		s.addStatefulSet(lab.Workload{Name: "db", Shutdown: 3 * time.Second})
		// The slow neighbour keeps the drain going after the namesake has come.
		s.populate(0, 1, lab.Workload{Name: "web", Shutdown: 5 * time.Second})
		old := s.podsOf("db")[0].UID

		drive(s, leaving...)()

		if stops := stopsOf(s.expectGraceful(), "db"); len(stops) != 1 || stops[0].Pod.UID != old {
			s.t.Errorf("%d of db's pods were stopped, want only the old one", len(stops))
		}
	})
}

func TestEvictionThatArrivesLateSparesTheNamesake(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.addStatefulSet(lab.Workload{Name: "db"})
	s.populate(0, 1)
	var sent atomic.Bool
	held, deliver := context.WithCancel(t.Context())
	proxy, err := s.Proxy(func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/eviction") {
			sent.Store(true)
			<-held.Done()
		}
	})
	s.must(err)
	t.Cleanup(proxy.Close)
	defer deliver()

	drain := s.drain(leaving, "--server="+proxy.URL)
	s.await("the eviction", sent.Load)
	s.kubectl("delete", "pod", "db-0")
	s.awaitPods(lab.Workload{Name: "db"})
	s.must(s.AwaitWhole(t.Context()))
	deliver()

	drain.expectDrained()
	if stops := s.expectGraceful().Stops; len(stops) != 1 {
		t.Errorf("%d pods were stopped, want only the one that the test deleted", len(stops))
	}
}

func TestPodThatAsksToWaitRunsToItsEndAndHoldsUpNoOther(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 1)
		requests := map[string]adjustment{
			"ours":       annotated("lifeboat/wait", "true"),
			"karpenter":  annotated("karpenter.sh/do-not-disrupt", "true"),
			"autoscaler": annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
		}
		for name, request := range requests {
			s.addJob(lab.Workload{Name: name, Adjust: request})
		}
		s.populate(0, 1, lab.Workload{Name: "web", Adjust: all(requests["karpenter"], annotated("lifeboat/surge", "true"))})

		await := drive(s, leaving...)
		s.await("web to have moved", func() bool { return len(s.podsOn(leaving[0])) == len(requests) })
		s.awaitEvent("", "DrainWaiting", "by lifeboat/wait")
		if report := s.expectNoDip(); len(report.Stops) != 1 {
			s.t.Errorf("%d pods were stopped, want only web's", len(report.Stops))
		}
		for _, pod := range s.podsOn(leaving[0]) {
			s.patchPod(pod.Name, `{"status": {"phase": "Succeeded"}}`, "status")
		}

		await()
	})
}

func TestPodThatToleratesAPlainCordonIsKeptOffOnceItHasComeBack(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web", Adjust: tolerating(corev1.TaintNodeUnschedulable)})

	await := byHand(s, leaving...)
	s.awaitLog("a replacement has no node to run on")
	s.launch(s.Name, 1)
	await()

	s.expectNoDip()
}

func TestPodThatKeepsComingBackIsReportedAsUnmovable(t *testing.T) {
	t.Parallel()
	const mostTries = 6
	expectFewTries := func(s *scene) {
		s.t.Helper()
		for _, workload := range []string{"web", "db"} {
			if stops := len(stopsOf(s.report(), workload)); stops < 2 || stops > mostTries {
				s.t.Errorf("%d pods of %s were stopped, want a few", stops, workload)
			}
		}
	}
	arrange := func(s *scene) []string {
		leaving := s.launch(s.Name, 1)
		s.addStatefulSet(lab.Workload{Name: "db", Adjust: tolerating("")})
		s.populate(0, 0, lab.Workload{Name: "web", Adjust: tolerating("")})
		return leaving
	}
	t.Run("command", func(t *testing.T) {
		s := newScene(t, lab.Settings{})
		leaving := arrange(s)

		s.drain(leaving).expectExit(1, "Left on "+lab.NodeName(leaving[0])+": "+s.Name+"/web-", "unmovable")

		expectFewTries(s)
		if s.expectGraceful().Lowest["web"] != 1 {
			t.Error("web dipped")
		}
		s.expectOnlyCordon(leaving...)
	})
	t.Run("hook", func(t *testing.T) {
		s := newScene(t, lab.Settings{})
		leaving := arrange(s)
		s.holdMachines()

		byHook(s, leaving...)
		s.awaitCompletionAttempt()

		expectFewTries(s)
		s.awaitEvent("", "NotMoved", "unmovable")
	})
}

func TestFinalizerHoldsNoDrainPastTheGracePeriod(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 1, lab.Workload{Name: "web", Grace: 3 * time.Second})
		old := s.pods()[0].Name
		s.patchPod(old, `{"metadata": {"finalizers": ["lab/keep"]}}`)
		s.lingering = old

		drive(s, leaving...)()

		if pods := s.pods(); len(pods) != 2 || len(s.report().Dips) > 0 {
			s.t.Errorf("%d pods exist, with dips %v; want the old one, its replacement and no dip", len(pods), s.report().Dips)
		}
	})
}

func TestCriticalPodsAreSurgedFirstAndEvictedLast(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		critical := withPriority("system-cluster-critical")
		leaving := s.populate(1, 1,
			lab.Workload{Name: "app", Startup: 6 * time.Second, Shutdown: 2 * time.Second}, lab.Workload{Name: "blog"},
			lab.Workload{Name: "dns", Adjust: critical}, lab.Workload{Name: "storage", Adjust: all(critical, recreate)})

		drive(s, leaving...)()

		report := s.expectGraceful()
		for _, stop := range slices.Concat(stopsOf(report, "dns"), stopsOf(report, "storage")) {
			if slices.Contains(stop.Beside, "app") || slices.Contains(stop.Beside, "blog") {
				s.t.Errorf("%s was stopped beside %v", stop.Pod.Name, stop.Beside)
			}
		}
		if !slices.Equal(report.Orphaned[:1], []string{"dns"}) || report.Lowest["dns"] != 1 || len(report.Stops) != 4 {
			s.t.Errorf("released: %v, dips: %v, stops: %d; want dns first and with no dip, and 4",
				report.Orphaned, report.Dips, len(report.Stops))
		}
	})
}

func TestPodBoundAfterTheCordonIsDrainedToo(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 1)
		// No scheduler takes this pod, so the test can play one that is slow.
		s.addStatefulSet(lab.Workload{Name: "late", Adjust: func(spec *appsv1.DeploymentSpec) {
			spec.Template.Spec.SchedulerName = "slow"
		}})
		s.watch()

		await := drive(s, leaving...)
		s.await("the cordon", func() bool { return s.node(leaving[0]).Spec.Unschedulable })
		time.Sleep(time.Second / 2)
		s.bind("late-0", leaving[0])
		await()

		if stops := s.report().Stops; len(stops) != 1 || *stops[0].Pod.DeletionGracePeriodSeconds == 0 {
			s.t.Errorf("%d pods were stopped, want the late one, with its grace period", len(stops))
		}
	})
}

// killKubelet does to a node's pods what the control plane does once it hears nothing more.
func (s *scene) killKubelet(instance string, noticed bool) {
	s.t.Helper()
	const dead = `{"metadata": {"annotations": {"lab/dead": "true"}}}`
	s.patchNode(instance, dead)
	if noticed {
		s.patchNode(instance, `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`, "status")
	}
	for _, pod := range s.podsOn(instance) {
		if s.patchPod(pod.Name, dead); noticed {
			s.makeUnready(pod.Name)
		}
	}
}

// Each of these waits would outlast the test.
func TestDeadMachineIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	for name, kill := range map[string]func(*scene, string){
		"its kubelet is silent, and its group calls it unhealthy": func(s *scene, instance string) {
			s.killKubelet(instance, true)
			s.Cloud.SetUnhealthy(instance)
		},
		"it was just stopped": func(s *scene, instance string) {
			s.killKubelet(instance, false)
			s.Cloud.StopInstance(instance)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.Settings{DeregistrationDelay: time.Hour, VolumeDetachTimeout: time.Hour})
			leaving := s.populate(1, 0, lab.Workload{Name: "web", Grace: 10 * time.Minute, Budget: minAvailable(1)})
			s.Cloud.AttachTargetGroup(s.Name, targetGroup)
			s.attachVolume(leaving[0])
			kill(s, leaving[0])

			s.scaleIn(leaving...)
		})
	}
	t.Run("it was just stopped, and is ours by its tag", func(t *testing.T) {
		s := newScene(t, lab.Settings{})
		instance := s.populateGroup(s.addTaggedGroup(), lab.Workload{Name: "web", Grace: 10 * time.Minute})
		s.killKubelet(instance, false)
		s.Cloud.StopInstance(instance)

		s.scaleIn(instance)
	})
	t.Run("by the command", func(t *testing.T) {
		s := newScene(t, lab.Settings{})
		leaving := s.populate(1, 1, lab.Workload{Name: "web", Grace: 10 * time.Minute})
		s.killKubelet(leaving[0], true)

		s.drain(leaving).expectExit(0, "evicted: it is not Ready")

		if pod := s.podsOn(leaving[0])[0]; pod.DeletionTimestamp == nil {
			t.Error("the pod was not told to stop")
		}
	})
}
