package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// shortSurgeTimeout leaves a busy lab the time to start a pod once that has a node.
const shortSurgeTimeout = 15 * time.Second

func (s *scene) outwaitSurgeTimeout() {
	s.t.Helper()
	s.awaitEvent("", "SurgeStuck", "add one, or make room")
	time.Sleep(shortSurgeTimeout + 3*time.Second)
}

func TestScaleInWithNoRoomKeepsItsPodPastTheSurgeTimeoutAndSaysSo(t *testing.T) {
	s := newScene(t, lab.Settings{SurgeTimeout: shortSurgeTimeout})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})

	await := byHook(s, leaving...)
	s.outwaitSurgeTimeout()
	s.launch(s.Name, 1)
	await()

	s.expectNoDip()
}

func TestReplacementThatPreemptsAfterTheSurgeTimeoutIsWaitedFor(t *testing.T) {
	s := newScene(t, lab.Settings{SurgeTimeout: shortSurgeTimeout})
	s.kubectl("create", "priorityclass", s.Name, "--value=1000")
	urgent := func(spec *appsv1.DeploymentSpec) { spec.Template.Spec.PriorityClassName = s.Name }
	leaving := s.populate(1, 0, lab.Workload{Name: "web", Adjust: all(filling, urgent)})
	full := lab.NodeName(s.populate(1, 0, lab.Workload{Name: "batch", Adjust: filling, Shutdown: 5 * time.Second})[0])
	s.kubectl("cordon", full)

	await := byHook(s, leaving...)
	s.outwaitSurgeTimeout()
	s.kubectl("uncordon", full)
	await()

	if outages := s.report().Outages; len(outages) != 1 || outages[0].Workload != "batch" {
		t.Errorf("outages: %v, want only that of batch", outages)
	}
}

func TestWorkloadsTakeTurnsWithinAQuotaThatHasRoomForOneMorePod(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 1, lab.Workload{Name: "cart"}, lab.Workload{Name: "mail"}, lab.Workload{Name: "web"})
		s.limitPods(4)
		s.dryRun(leaving).says(3, " surge ").says(1, "No workload will dip")

		drive(s, leaving...)()

		s.expectNoDip()
	})
}

func TestAdmissionWebhookThatIsDownForSecondsCostsNoPod(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 1, lab.Workload{Name: "web"})
		s.breakWebhook()

		await := drive(s, leaving...)
		s.awaitLog("failed calling webhook")
		time.Sleep(10 * time.Second)
		s.kubectl("delete", "validatingwebhookconfiguration", s.Name)
		await()

		s.expectNoDip()
	})
}

func TestSilentKubeletOfAHealthyInstanceKeepsThePodsThatAreHeld(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "db", Adjust: recreate, Budget: minAvailable(1)},
		lab.Workload{Name: "batch", Adjust: annotated("lifeboat/wait", "true")}, lab.Workload{Name: "web", Adjust: recreate})
	s.killKubelet(leaving[0], true)
	stopped := func() (apps []string) {
		return s.appsOn(leaving[0], func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	}

	await := byHook(s, leaving...)
	s.await("the pod that nothing holds to be stopped", func() bool { return len(stopped()) > 0 })
	time.Sleep(5 * time.Second)
	if got := stopped(); !slices.Equal(got, []string{"web"}) {
		t.Errorf("%v were stopped, want only web", got)
	}
	s.Cloud.Impair(leaving[0])

	await()
}

func TestChangeToRecreateInMidSurgeRunsOneVersionAtATime(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 1, lab.Workload{Name: "web", Startup: 8 * time.Second, Shutdown: 6 * time.Second})
		await := drive(s, leaving...)
		s.await("the replacement to have a node", func() bool {
			return len(slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" })) == 2
		})

		s.edit(`{"strategy": {"type": "Recreate", "rollingUpdate": null}, ` + newImage[1:])

		isNew := func(pod corev1.Pod) bool { return pod.Annotations["version"] == "2" }
		var pods []corev1.Pod
		s.await("the new version", func() bool { pods = s.pods(); return slices.ContainsFunc(pods, isNew) })
		if old := slices.DeleteFunc(pods, isNew); len(old) > 0 {
			s.t.Errorf("the new version was created while %s still ran", old[0].Name)
		}
		await()
	})
}

func TestOptOutCountsAsALabelAndOnTheDeployment(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 1, lab.Workload{Name: "web"}, lab.Workload{Name: "cron"},
			lab.Workload{Name: "queue", Adjust: func(spec *appsv1.DeploymentSpec) {
				spec.Template.Labels = map[string]string{"app": "queue", "lifeboat/surge": "false"}
			}})
		// The API server counts a change to a Deployment's annotations as a generation.
		s.edits["web"]++
		s.kubectl("annotate", "deployment", "web", "lifeboat/surge=false")
		s.kubectl("label", "deployment", "cron", "lifeboat/surge=false")
		s.dryRun(leaving).says(3, " evict .*opted out")

		drive(s, leaving...)()

		if report := s.expectGraceful(); len(report.Orphaned) > 0 || len(report.Stops) != 3 {
			s.t.Errorf("%v were released, and %d pods stopped; want none, and 3", report.Orphaned, len(report.Stops))
		}
	})
}

func (s *scene) awaitFailedBudget() {
	s.t.Helper()
	s.await("the budget to fail", func() bool {
		budget, err := s.Client.PolicyV1().PodDisruptionBudgets(s.Name).Get(s.t.Context(), "shared", metav1.GetOptions{})
		return err == nil && len(budget.Status.Conditions) > 0 &&
			budget.Status.Conditions[0].Reason == policyv1.SyncFailedReason
	})
}

func TestRunnerWhoseBudgetHasFailedGetsToEndItsJob(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 1)
		s.addJob(lab.Workload{Name: "runner"})
		s.populate(0, 1)
		s.addBudgetOverAll(maxUnavailable(0))
		s.awaitFailedBudget()

		await := drive(s, leaving...)
		s.awaitEvent("", "DrainWaiting", "SyncFailed")
		time.Sleep(5 * time.Second)
		if len(s.report().Stops) > 0 {
			s.t.Error("the runner was stopped")
		}
		s.patchPod(s.pods()[0].Name, `{"status": {"phase": "Succeeded"}}`, "status")

		await()
	})
}

func TestOperatorCanPassARequestToWaitThatWouldNeverEnd(t *testing.T) {
	t.Parallel()
	const flag = "--ignore-wait-annotations"
	arrange := func(s *scene) []string {
		leaving := s.launch(s.Name, 1)
		request := annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")
		s.addStatefulSet(lab.Workload{Name: "game", Adjust: request})
		s.populate(0, 0, lab.Workload{Name: "web", Adjust: annotated("lifeboat/wait", "true")})
		return leaving
	}
	expectOnlyGameDipped := func(s *scene) {
		s.t.Helper()
		if dips := s.expectGraceful().Dips; len(dips) != 1 || dips[0].Workload != "game" {
			s.t.Errorf("dips: %v, want only that of game", dips)
		}
	}
	t.Run("drain", func(t *testing.T) {
		s := newScene(t, lab.Settings{})
		leaving := arrange(s)
		s.launch(s.Name, 1)
		if said := s.drain(leaving, "--timeout=5s").expectExit(1).output(); !strings.Contains(said, flag) {
			t.Errorf("the drain did not name %s", flag)
		}

		s.drain(leaving, flag).expectDrained("1 surged")

		expectOnlyGameDipped(s)
	})
	t.Run("roll", func(t *testing.T) {
		s := newFleetScene(t, lab.Settings{})
		old := arrange(s)
		s.replenish()
		s.startAll()

		s.roll(flag).expectExit(0, "Done: 1 replaced")

		s.must(s.AwaitGone(t.Context(), old...))
		expectOnlyGameDipped(s)
	})
}
