package e2e

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func TestUnreachableClusterIsWaitedOut(t *testing.T) {
	s := newScene(t, lab.Settings{HeartbeatTimeout: 30 * time.Second})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})

	s.Cloud.SetFailing("DescribeCluster", true)
	s.Cloud.ScaleIn(leaving...)
	s.startFunctions()
	// That is past the wait for a Node, for which the error must not be mistaken.
	s.await("five heartbeats, or the end", func() bool {
		action := s.Cloud.Instance(leaving[0]).Actions[0]
		return len(action.Heartbeats) >= 5 || action.Result != ""
	})
	s.Cloud.SetFailing("DescribeCluster", false)

	s.awaitRetired(leaving...)
	s.expectNoDip()
}

func TestNoticeSurvivesAFailingAWS(t *testing.T) {
	t.Parallel()
	for action, logged := range map[string]string{
		"DescribeInstances":              "could not tell whose the instance is",
		"SendMessageBatch":               "could not queue the job",
		"DescribeLifecycleHooks":         "could not read the hook's timeout",
		"DescribeAutoScalingGroups":      "could not look for other leaving instances",
		"RecordLifecycleActionHeartbeat": "could not send a heartbeat",
	} {
		t.Run(action, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			instance := s.populateGroup(s.addTaggedGroup(), lab.Workload{Name: "web"})

			s.Cloud.SetFailing(action, true)
			s.Cloud.ScaleIn(instance)
			s.startFunctions()
			s.awaitLog(logged)
			s.Cloud.SetFailing(action, false)
			s.Cloud.Reveal(s.Events.URL)

			s.awaitRetired(instance)
			s.expectNoDip()
		})
	}
}

func TestInstanceThatNeverJoinedIsLetGo(t *testing.T) {
	s := newScene(t, lab.Settings{})

	s.scaleIn(s.Cloud.Launch(s.Name))
}

func TestNodeThatRegistersAfterItsNoticeIsDrained(t *testing.T) {
	s := newScene(t, lab.Settings{})
	instance := s.Cloud.Launch(s.Name)
	s.Cloud.SetFailing("CompleteLifecycleAction", true)
	s.Cloud.ScaleIn(instance)
	s.startFunctions()
	s.await("the job", func() bool { return s.jobsQueued() > 0 })
	time.Sleep(topology.ReviewInterval)

	s.must(s.Join(t.Context(), instance))

	s.await("the cordon", func() bool { return s.node(instance).Spec.Unschedulable })
	s.Cloud.SetFailing("CompleteLifecycleAction", false)
	s.awaitRetired(instance)
}

func TestPanicInOneJobLeavesTheRestOfItsBatchUnharmed(t *testing.T) {
	t.Parallel()
	for _, step := range []string{"leaving", "release", "finished"} {
		t.Run(step, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			both := s.populate(2, 2, lab.Workload{Name: "one", Adjust: filling}, lab.Workload{Name: "other", Adjust: filling})
			s.log.trap.Store(regexp.MustCompile("msg=" + step + " .*instance=" + both[0]))

			s.Cloud.ScaleIn(both...)
			s.startFunctions()

			s.awaitRetired(both[1])
			s.awaitLog("msg=panicked")
			failed := regexp.MustCompile(`msg=panicked message=\S+`).FindAllString(s.log.String(), -1)
			if len(slices.Compact(failed)) != 1 {
				t.Errorf("more than one message has failed: %v", failed)
			}
			s.log.trap.Store(nil)
			s.Cloud.Reveal(s.Events.URL)
			s.Cloud.Reveal(s.NormalJobs.URL)
			s.awaitRetired(both[0])
			s.expectNoDip()
		})
	}
}

func TestMachineThatStopsInMidDrainIsNotWaitedFor(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "batch", Adjust: annotated("lifeboat/wait", "true")})[0]
	s.Cloud.ScaleIn(leaving)
	s.startFunctions()
	s.awaitLog("msg=hold")

	s.Cloud.StopInstance(leaving)

	s.awaitRetired(leaving)
}

// At client-go's own rate, dispatch would run out of time before the last. It runs alone, since dispatch gets no
// second try here, and other tests could take the processor for the seconds in which it must read ten pages from EC2.
func TestFiftySpotNoticesAreCordonedByOneInvocation(t *testing.T) {
	s := newSoleScene(t, lab.Settings{})
	s.AddHook(s.Name)
	instances := s.launch(s.Name, 50)
	var batch events.SQSEvent
	for _, instance := range instances {
		batch.Records = append(batch.Records, s.restamped("spot-interruption.json", instance, time.Now()).Records...)
	}

	response, err := s.handlers(topology.Dispatch()).Dispatch(t.Context(), batch)

	open := slices.DeleteFunc(instances, func(id string) bool { return s.node(id).Spec.Unschedulable })
	queued := s.jobsQueued()
	if err != nil || len(response.BatchItemFailures)+len(open) > 0 || queued != 50 {
		t.Errorf("%+v, %v: %d nodes are open, and %d jobs queued", response, err, len(open), queued)
	}
}
