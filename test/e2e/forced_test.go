package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

func TestDatabaseWithALongGracePeriodGoesOneReplicaAtATime(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 3)
	s.addStatefulSet(lab.Workload{
		Name: "db", Replicas: 3, Grace: 30 * time.Minute, Adjust: antiAffinity(corev1.LabelHostname),
	})
	s.addBudgetOverAll(maxUnavailable(1))
	s.populate(0, 3)
	s.dryRun(leaving).says(3, `/db-\d +evict `).says(1, "3 of its 3 Ready pods will be evicted first, 1 at a time")
	s.observe(s.hookNotices(leaving...)...).says(3, `msg="would evict".*/db-`).says(1,
		`msg="would dip".*evicted=3 atOnce=1`)

	s.scaleIn(leaving...)

	if lowest := s.expectGraceful().Lowest["db"]; lowest != 2 {
		t.Errorf("db was down to %d Ready pods, want 2", lowest)
	}
}

func TestPodWithALongGracePeriodIsSurgedInTheFirstHalfOfASpotNotice(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Grace: 5 * time.Minute, Budget: minAvailable(1)})
	s.observe(spotNotice(leaving[0], 0)).says(1, `msg="would surge".*/web-`)
	s.observe(spotNotice(leaving[0], 70*time.Second)).says(1, `msg="would delete".*/web-`).says(1, `msg="would dip"`)

	s.Cloud.Interrupt(leaving[0], 2*time.Minute)
	s.startFunctions()

	s.awaitIdle()
	if stops := s.expectNoDip().Stops; len(stops) != 1 {
		t.Errorf("%d pods were stopped, want 1", len(stops))
	}
}

// expectStoppedInSecondHalf checks the workload's one stop, and returns it.
func (s *scene) expectStoppedInSecondHalf(workload, instance string, notice time.Duration) witness.Stop {
	s.t.Helper()
	half := s.Cloud.Instance(instance).Actions[0].Began.Truncate(time.Second).Add(notice / 2)
	stops := stopsOf(s.report(), workload)
	if len(stops) != 1 || stops[0].At.Before(half) {
		s.t.Fatalf("%s was stopped at %v, want once, from %v on", workload, stops, half)
	}
	return stops[0]
}

func TestJobThatAsksToWaitGetsHalfOfItsGroupsNoticeAndIsThenEvicted(t *testing.T) {
	const notice = 40 * time.Second
	s := newScene(t, lab.Settings{Cluster: "drainTimeout: 10h", Group: "drainTimeout: " + notice.String()})
	leaving := s.launch(s.Name, 1)
	s.addJob(lab.Workload{Name: "batch", Grace: time.Hour, Adjust: annotated("lifeboat/wait", "true")})
	s.populate(0, 1)
	s.observe(s.hookNotices(leaving...)...).says(1, `msg="would await".*/batch-.*it is stopped by \S+ regardless`)

	s.scaleIn(leaving...)

	stop := s.expectStoppedInSecondHalf("batch", leaving[0], notice)
	if !slices.ContainsFunc(stop.Pod.Status.Conditions,
		func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget }) {
		t.Errorf("its conditions are %v, so a podFailurePolicy would count it as a failure", stop.Pod.Status.Conditions)
	}
	s.expectMetrics(map[string]float64{"PodsEvicted": 1, "DeadlinesMissed": 1})
}

func TestDeploymentThatAsksToWaitGetsItsReplacementFirst(t *testing.T) {
	const notice = 50 * time.Second
	s := newScene(t, lab.Settings{DrainTimeout: notice})
	leaving := s.populate(1, 1,
		lab.Workload{Name: "web", Replicas: 2, Adjust: annotated("karpenter.sh/do-not-disrupt", "1h")})
	s.observe(s.hookNotices(leaving...)...).says(2, `msg="would await".*with its replacement started first`).says(0,
		"would dip")

	s.scaleIn(leaving...)

	half := s.Cloud.Instance(leaving[0]).Actions[0].Began.Truncate(time.Second).Add(notice / 2)
	if stops := s.expectNoDip().Stops; len(stops) != 2 || stops[0].At.Before(half) {
		t.Errorf("stops = %v, want two, from %v on", stops, half)
	}
}

// The hook's 30 minutes would outlast the test.
func TestDeploymentThatIsNeverSafeToEvictIsSurgedAtOnceIfTheMachineGoes(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1,
		lab.Workload{Name: "web", Adjust: annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")})
	s.dryRun(leaving).says(1, `/web-\S+ +await `)
	s.observe(s.hookNotices(leaving...)...).says(1, `msg="would surge".*/web-`)

	s.scaleIn(leaving...)

	s.expectNoDip()
}

func TestPauseStopsAHooksClock(t *testing.T) {
	const notice = 40 * time.Second
	s := newScene(t, lab.Settings{DrainTimeout: notice})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Grace: 5 * time.Second})
	s.onAWS("pause", s.Name).expectExit(0)
	await := byHook(s, leaving...)

	time.Sleep(notice + 5*time.Second)

	if stops := s.report().Stops; len(stops) > 0 || !s.Cloud.Instance(leaving[0]).Terminated.IsZero() {
		t.Fatalf("while paused, %d pods were stopped, or the machine went", len(stops))
	}
	s.onAWS("resume", s.Name).expectExit(0)
	await()
	s.expectNoDip()
}
