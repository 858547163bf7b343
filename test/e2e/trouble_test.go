package e2e

import (
	"testing"
	"time"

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
	s.await("a slice with no node", func() bool { return s.Cloud.Queue(s.Jobs.URL).Accepted > 1 })

	s.must(s.Join(t.Context(), instance))

	s.await("the cordon", func() bool { return s.node(instance).Spec.Unschedulable })
	s.Cloud.SetFailing("CompleteLifecycleAction", false)
	s.awaitRetired(instance)
}
