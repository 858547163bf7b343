package e2e

import (
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func (s *scene) isPaused(group string) bool {
	return s.Cloud.Group(group).OwnTags["lifeboat:paused"] != ""
}

// awaitInvocations lets a drain go round, so that whatever it could wrongly do has had its chance.
func (s *scene) awaitInvocations(count int) {
	s.t.Helper()
	before := s.jobsQueued()
	s.await("more invocations", func() bool { return s.jobsQueued() >= before+count })
}

func TestPauseStopsADrainInMidMoveWhileHeartbeatsGoOn(t *testing.T) {
	s := newScene(t, lab.Settings{HeartbeatTimeout: 45 * time.Second})
	// With no spare node, the first pod stays released.
	leaving := s.populate(1, 0, lab.Workload{Name: "web", Replicas: 2})[0]
	s.Cloud.ScaleIn(leaving)
	s.startFunctions()
	s.await("a release", func() bool { return len(s.released()) == 1 })

	s.onAWS("pause", s.Name).expectExit(0, "group/"+s.Name+" paused")
	s.awaitLog(`msg="the pause has changed".* paused=true`)
	heartbeats := len(s.Cloud.Instance(leaving).Actions[0].Heartbeats)
	s.launch(s.Name, 1)
	s.awaitEvent("", "DrainWaiting", "paused")
	s.await("another heartbeat", func() bool { return len(s.Cloud.Instance(leaving).Actions[0].Heartbeats) > heartbeats })
	// A pause that cannot be read again holds.
	s.Cloud.SetFailing("DescribeAutoScalingGroups", true)
	s.awaitLog("could not look for paused groups")
	s.awaitInvocations(1)
	s.Cloud.SetFailing("DescribeAutoScalingGroups", false)

	if report := s.report(); len(report.Stops) > 0 || len(report.Orphaned) != 1 {
		t.Fatalf("while paused, %d pods were stopped and %d released", len(report.Stops), len(report.Orphaned))
	}
	s.onBoth("status").expectExit(0, lab.NodeName(leaving)+" draining (terminate), paused", "Paused: "+s.Name)

	s.onAWS("resume", "--all").expectExit(0, "group/"+s.Name+" resumed")
	s.awaitRetired(leaving)
	s.expectNoDip()
}

func TestDeadlineStillGivesPodsTheirGraceUnderAPause(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Grace: 10 * time.Second})[0]
	s.onAWS("pause", s.Name).expectExit(0)

	deadline := s.Cloud.Interrupt(leaving, 30*time.Second)
	s.startFunctions()

	s.must(s.AwaitGone(t.Context(), leaving))
	s.expectNeverDetached(leaving)
	report := s.expectGraceful()
	if len(report.Orphaned) > 0 || len(report.Stops) != 1 || report.Stops[0].At.Before(deadline.Add(-15*time.Second)) {
		t.Errorf("the pod was released, or stopped before its time was up at %v: %+v", deadline, report)
	}
}

func TestSpotInstanceIsDetachedOnceThePauseEnds(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.fill(1)[0]
	s.replenish()
	s.onAWS("pause", s.Name).expectExit(0)
	s.Cloud.Interrupt(leaving, 2*time.Minute)
	s.startFunctions()
	s.awaitLog(`msg="not detached".*paused`)

	s.onAWS("resume", s.Name).expectExit(0)

	s.await("the node to be empty", func() bool { return len(s.podsOn(leaving)) == 0 })
	s.expectNoDip()
}

func TestSpotNoticeOvertakesAReplacementThatWasHeldUp(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.launch(s.Name, 1)[0]
	s.roll("--wait=false").expectExit(0)
	s.onAWS("pause", s.Name).expectExit(0)
	s.must(s.sweep())
	s.onAWS("resume", s.Name).expectExit(0)
	isHeldUp := func() bool { return s.Cloud.Instance(old).Tags["lifeboat:held-up"] != "" }
	if !isHeldUp() {
		t.Fatal("the pause has not held it up")
	}

	s.Cloud.Interrupt(old, 2*time.Minute)
	s.startFunctions()

	s.awaitLog("msg=detached")
	if isHeldUp() {
		t.Error("it is still reported as held up")
	}
}

func TestPauseHoldsARollAtEachStep(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.fill(1)[0]
	s.roll("--wait=false").expectExit(0)
	pauseAndSweep := func() {
		s.onAWS("pause", s.Name).expectExit(0)
		s.sweepTwice()
	}
	resumeAndSweep := func() {
		s.onAWS("resume", s.Name).expectExit(0)
		s.must(s.sweep())
	}

	pauseAndSweep()
	s.expectNeverDetached(old)
	s.onBoth("status").expectExit(0, old, "its group is paused")
	s.expectMetrics(map[string]float64{"GroupsPaused": 2, "ReplacementsHeldUp": 1})

	resumeAndSweep()
	s.await("the detach", func() bool { return s.Cloud.Instance(old).LifecycleState == "Detached" })
	s.replenish()
	s.await("the new node", func() bool {
		running := s.Cloud.Running(s.Name)
		return len(running) == 2 && s.isOpen(running[1])
	})
	pauseAndSweep()
	if s.jobsQueued() > 0 {
		t.Error("a drain was started")
	}

	resumeAndSweep()
	s.await("the drain's job", func() bool { return s.sweep() == nil && s.jobsQueued() > 0 })
	// With nothing left on the node, only the pause keeps the machine.
	s.kubectl("delete", "deployment", "web0")
	s.onAWS("pause", s.Name).expectExit(0)
	s.startFunctions()
	time.Sleep(2 * topology.ReviewInterval)
	if !s.Cloud.Instance(old).Terminated.IsZero() {
		t.Fatal("it was terminated")
	}

	resumeAndSweep()
	s.must(s.AwaitGone(t.Context(), old))
}

func TestPauseOfAllTakesOnlyOurGroupsAndAMistypedNameStopsNoOther(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.Cloud.AddGroup(cloud.Group{Name: "strangers"})
	s.Cloud.AddGroup(cloud.Group{Name: "tagged", Tags: map[string]string{"lifeboat:managed": "true"}})

	s.onAWS("pause").expectExit(1, "either name the Auto Scaling groups, or pass --all")
	s.onAWS("pause", "wrokers", s.Name+"\r").expectExit(1, `no Auto Scaling group "wrokers"`, s.Name+" paused")
	s.onAWS("pause", s.Name).expectExit(0, s.Name+" needs no change")
	s.onAWS("pause", "--all").expectExit(0, s.Name+" paused", "tagged paused")
	s.onAWS("pause", "tagged").expectExit(0, "tagged needs no change")

	if !s.isPaused(s.Name) || !s.isPaused("tagged") || s.isPaused("strangers") {
		t.Error("the wrong groups are paused")
	}
	s.roll().expectExit(1, "its group is paused")
	s.onAWS("resume", "--all").expectExit(0)
	s.onAWS("resume", "--all").expectExit(0, "No group is paused")
}
