package e2e

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func (s *scene) expectQueued(urgent, normal int) {
	s.t.Helper()
	got := [2]int{s.Cloud.Queue(s.Jobs.URL).Accepted, s.Cloud.Queue(s.NormalJobs.URL).Accepted}
	if got != [2]int{urgent, normal} {
		s.t.Errorf("the urgent and the normal lane have taken %v jobs, want %d and %d", got, urgent, normal)
	}
}

// stuckOnHook has a drain under way in the normal lane, with a released pod whose replacement finds no room.
func (s *scene) stuckOnHook(workload lab.Workload) (instance string) {
	s.t.Helper()
	instance = s.populate(1, 0, workload)[0]
	s.Cloud.ScaleIn(instance)
	s.startFunctions()
	s.await("a release", func() bool { return len(s.released()) == 1 })
	return instance
}

func (s *scene) finishWithRoom(leaving string) {
	s.t.Helper()
	s.launch(s.Name, 1)
	s.awaitRetired(leaving)
	s.expectNoDip()
}

func TestPauseAndItsEndArriveWithinOneLongInvocation(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.stuckOnHook(lab.Workload{Name: "web"})

	s.onAWS("pause", s.Name).expectExit(0)
	s.awaitLog(`msg="the pause has changed".* paused=true`)
	s.await("the pause on the node", func() bool { return s.node(leaving).Annotations["lifeboat/paused"] != "" })
	s.onAWS("resume", s.Name).expectExit(0)
	s.awaitLog(`msg="the pause has changed".* paused=false`)

	s.expectQueued(0, 1)
	s.finishWithRoom(leaving)
}

func TestNodeThatIsReopenedInMidInvocationIsClosedAgain(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.stuckOnHook(lab.Workload{Name: "web"})

	s.patchNode(leaving, `{"spec": {"unschedulable": false}}`)

	s.await("the cordon", func() bool { return s.node(leaving).Spec.Unschedulable })
	s.expectQueued(0, 1)
	s.finishWithRoom(leaving)
}

func TestSpotNoticeBehindManyRepeatsOfAHookIsStillInTime(t *testing.T) {
	s := newScene(t, lab.Settings{DrainTimeout: 150 * time.Second})
	waits := lab.Workload{Name: "web", Grace: 5 * time.Second, Adjust: annotated("lifeboat/wait", "true")}
	leaving := s.populate(1, 1, waits)[0]
	s.Cloud.ScaleIn(leaving)
	hook := events.SQSEvent{Records: []events.SQSMessage{{MessageId: "hook", Body: s.Cloud.Queue(s.Events.URL).Bodies[0]}}}
	// Whole invocations for each batch of them would outlast spot's notice.
	repeats, dispatch := 7*topology.UrgentDrain().BatchSize, s.handlers(topology.Dispatch())
	for range repeats {
		_, err := dispatch.Dispatch(t.Context(), hook)
		s.must(err)
	}
	s.expectQueued(repeats, 0)

	s.Cloud.Interrupt(leaving, time.Minute)
	s.startFunctions()

	s.must(s.AwaitGone(t.Context(), leaving))
	s.expectGraceful()
}

func TestCancelledRollLeavesThePodsOfASpotDrainReleased(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.populate(1, 0, lab.Workload{Name: "web", Startup: 40 * time.Second})[0]
	s.replenish()
	s.startAll()
	s.roll("--wait=false").expectExit(0)
	s.await("a release", func() bool { return len(s.released()) == 1 })

	s.Cloud.Interrupt(old, 2*time.Minute)
	s.await("spot's entry", func() bool { return mark.TermsOf(s.node(old), time.Now()).IsReclaimed() })
	s.roll("--cancel").expectExit(0)

	s.await("the node to be empty", func() bool { return len(s.podsOn(old)) == 0 })
	if report := s.expectNoDip(); len(report.Births) != 1 || strings.Contains(s.log.String(), "msg=restore") {
		t.Errorf("the pod was given back: %d pods were started", len(report.Births))
	}
}

func TestLooksForAPauseMakeWayForHeartbeats(t *testing.T) {
	t.Parallel()
	for name, strain := range map[string]func(*scene){
		"a look is throttled": func(s *scene) {
			s.Cloud.Meddle(func(m cloud.Mishap) bool { return m == cloud.Throttled })
			s.awaitLog("could not look for paused groups")
			s.Cloud.Meddle(func(cloud.Mishap) bool { return false })
		},
		"a heartbeat fails": func(s *scene) {
			s.Cloud.SetFailing("RecordLifecycleActionHeartbeat", true)
			s.awaitLog("could not send a heartbeat")
			s.Cloud.SetFailing("RecordLifecycleActionHeartbeat", false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.Settings{HeartbeatTimeout: 45 * time.Second})
			leaving := s.stuckOnHook(lab.Workload{Name: "web"})

			strain(s)

			time.Sleep(time.Second)
			looks, beats := s.Cloud.Calls("DescribeAutoScalingGroups"), len(s.Cloud.Instance(leaving).Actions[0].Heartbeats)
			time.Sleep(2 * topology.ReviewInterval)
			looks = s.Cloud.Calls("DescribeAutoScalingGroups") - looks
			if beats = len(s.Cloud.Instance(leaving).Actions[0].Heartbeats) - beats; looks > 0 || beats == 0 {
				t.Errorf("%d looks and %d heartbeats followed, want only heartbeats", looks, beats)
			}
			s.finishWithRoom(leaving)
		})
	}
}

// It runs alone, since ordinary pods wait for only a few seconds.
func TestCriticalPodOfALaterBatchIsReleasedFirst(t *testing.T) {
	s := newSoleScene(t, lab.Settings{})
	s.AddHook(s.Name)
	both := s.populate(2, 2, lab.Workload{Name: "web", Adjust: filling},
		lab.Workload{Name: "dns", Adjust: func(spec *appsv1.DeploymentSpec) {
			filling(spec)
			spec.Template.Spec.PriorityClassName = "system-cluster-critical"
		}})
	if strings.HasPrefix(s.podsOn(both[0])[0].Name, "dns") {
		slices.Reverse(both)
	}
	s.Cloud.ScaleIn(both...)
	for _, instance := range both {
		_, err := s.handlers(topology.Dispatch()).Dispatch(t.Context(),
			s.restamped("terminate-hook.json", instance, time.Now()))
		s.must(err)
	}

	var batches sync.WaitGroup
	for _, body := range s.Cloud.Queue(s.NormalJobs.URL).Bodies {
		handlers, batch := s.handlers(topology.NormalDrain()), events.SQSEvent{Records: []events.SQSMessage{{Body: body}}}
		batches.Go(func() { _, _ = handlers.Drain(t.Context(), batch) })
		time.Sleep(time.Second)
	}
	batches.Wait()

	if births := s.expectNoDip().Births; len(births) != 2 || !births[0].Critical {
		t.Errorf("pods were started in this order: %+v", births)
	}
}
