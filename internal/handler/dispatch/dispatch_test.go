package dispatch

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/metrics"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/handlertest"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

type world struct {
	*handlertest.World
	t        *testing.T
	launches *queue.Memory[job.Launch]
}

func newWorld(t *testing.T) world {
	t.Helper()
	t.Parallel()
	return world{handlertest.New(t), t, &queue.Memory[job.Launch]{}}
}

// dispatch handles a batch, and checks that exactly the given messages are to come again.
func (w world) dispatch(batch events.SQSEvent, failing ...string) {
	w.t.Helper()
	h := Handler{
		Config: w.Config, Here: notice.Origin{Account: cloud.Account, Region: cloud.Region}, Fleet: w.Fleet,
		Clusters: w.Clusters, Jobs: w.Jobs, Launches: w.launches,
		Metrics: metrics.New(nil, topology.Unnamed), Log: w.Log,
	}
	var failed []string
	for _, failure := range h.Handle(w.t.Context(), batch).BatchItemFailures {
		failed = append(failed, failure.ItemIdentifier)
	}
	if !slices.Equal(failed, failing) {
		w.t.Errorf("the messages %v failed, want %v", failed, failing)
	}
}

func (w world) expectStage(instance string, want mark.Stage) {
	w.t.Helper()
	if node := w.Node(instance); mark.StageOf(node) != want || node.Spec.Unschedulable != (want != "") {
		w.t.Errorf("the node is %q, and cordoned is %v; want %q", mark.StageOf(node), node.Spec.Unschedulable, want)
	}
}

func (w world) expectNoJob() {
	w.t.Helper()
	if jobs := w.Queued(); len(jobs) > 0 {
		w.t.Errorf("got the jobs %+v", jobs)
	}
}

func TestScaleInClosesEveryLeavingNodeAndQueuesAJobForEachNotice(t *testing.T) {
	w := newWorld(t)
	noticed, next, staying := w.Launch(handlertest.Workers), w.Launch(handlertest.Workers), w.Launch(handlertest.Workers)
	w.Cloud.Deregister(next)
	w.Cloud.ScaleIn(noticed)

	w.dispatch(w.Events())

	w.expectStage(noticed, mark.Draining)
	w.expectStage(next, mark.Waiting)
	w.expectStage(staying, "")
	jobs, action := w.Queued(), w.Cloud.Instance(noticed).Actions[0]
	j := jobs[noticed]
	if len(jobs) != 1 || j.Node != w.Node(noticed).Name || j.Cordoned.IsZero() || j.Hook.Token != action.Token {
		t.Errorf("got the jobs %+v", jobs)
	}
	if len(action.Heartbeats) != 1 || action.Result != "" {
		t.Errorf("got %+v, want an action that still waits after one heartbeat", action)
	}
}

func TestSpotNoticeAndHookOfOneInstanceBecomeOneJobWithTheEarlierDeadline(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Workers)
	w.Cloud.ScaleIn(instance)
	reclaim := w.Cloud.Interrupt(instance, 90*time.Second)

	w.dispatch(w.Events())

	if j := w.Queued()[instance]; len(j.Entries) != 2 || j.Hook == nil ||
		!j.Terms(time.Now()).Deadline.Equal(reclaim) {
		t.Errorf("got %+v, want a spot job with a hook, due at %v", j, reclaim)
	}
}

func TestInstanceThatWasNotGivenToLifeboatIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Unmanaged)
	w.Cloud.ScaleIn(instance)
	w.Cloud.Interrupt(instance, 2*time.Minute)

	w.dispatch(w.Events())

	w.expectNoJob()
	if heartbeats := w.Cloud.Instance(instance).Actions[0].Heartbeats; len(heartbeats)+w.Cluster.Writes() > 0 {
		t.Errorf("got %d heartbeats and %d writes to the cluster", len(heartbeats), w.Cluster.Writes())
	}
}

func TestNoticeOfAnActionThatIsOverClosesNoNode(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Workers)
	w.Cloud.ScaleIn(instance)
	w.Cloud.Skip(handlertest.HeartbeatTimeout)

	w.dispatch(w.Events())

	w.expectNoJob()
	w.expectStage(instance, "")
}

func TestJobIsQueuedAlthoughTheClusterIsDown(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Workers)
	w.Cluster.SetDown(true)
	w.Cloud.ScaleIn(instance)

	w.dispatch(w.Events())

	if j := w.Queued()[instance]; j.Hook == nil || !j.Cordoned.IsZero() {
		t.Errorf("got %+v, want a job that has yet to cordon", j)
	}
}

func TestMessageFailsAloneIfItIsUnreadableOrItsOwnerIsUnknown(t *testing.T) {
	w := newWorld(t)
	hooked, spot := w.Launch(handlertest.Workers), w.Launch(handlertest.Workers)
	w.Cloud.ScaleIn(hooked)
	// A spot notice names no group, so only EC2 can say whose the instance is.
	w.Cloud.Interrupt(spot, 2*time.Minute)
	w.Cloud.SetFailing("DescribeInstances", true)
	batch := w.Events()
	batch.Records = append(batch.Records, events.SQSMessage{MessageId: "cut off", Body: `{"source": "aws.ec2`})

	w.dispatch(batch, "cut off", "1")

	if jobs := w.Queued(); len(jobs) != 1 || jobs[hooked].Hook == nil {
		t.Errorf("got the jobs %+v, want only that of the hook", jobs)
	}
	w.expectStage(spot, "")
}

func TestMaintenanceOnlyTagsTheInstanceWithItsEarliestDate(t *testing.T) {
	w := newWorld(t)
	instance, soon := w.Launch(handlertest.Workers), time.Now().Add(48*time.Hour).UTC()
	for _, date := range []time.Time{soon, soon.Add(time.Hour)} {
		w.Cloud.ScheduleMaintenance(instance, date)
		w.dispatch(w.Events())
	}

	due := w.Cloud.Instance(instance).Tags[topology.DueTag]
	if !strings.HasPrefix(due, "maintenance ") || !strings.HasSuffix(due, " by="+soon.Format(time.RFC3339)) {
		t.Errorf("the tag is %q", due)
	}
	w.expectNoJob()
	w.expectStage(instance, "")
}

func TestMaintenanceIsFollowedWhenAWSMovesOrClosesIt(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Workers)
	inDays := func(days int) time.Time { return time.Now().AddDate(0, 0, days).UTC().Truncate(time.Hour) }
	expectDate := func(want time.Time) {
		t.Helper()
		w.dispatch(w.Events())
		record, err := roll.Read(w.Cloud.Instance(instance).Tags)
		if err != nil || !record.Due.By.Equal(want) || record.IsDue() == want.IsZero() {
			t.Errorf("got %+v, %v; want the date %v", record.Due, err, want)
		}
	}
	first, second := w.Cloud.ScheduleMaintenance(instance, inDays(2)), w.Cloud.ScheduleMaintenance(instance, inDays(9))
	expectDate(inDays(2))
	w.Cloud.MoveMaintenance(instance, first, inDays(5))
	expectDate(inDays(5))
	w.Cloud.CancelMaintenance(instance, first)
	expectDate(inDays(9))
	w.Cloud.CancelMaintenance(instance, second)
	expectDate(time.Time{})
}

func TestLaunchIsPassedOnWithoutAskingAWS(t *testing.T) {
	w := newWorld(t)
	hook := cloud.Hook{Launch: true, Name: topology.LaunchHook, HeartbeatTimeout: topology.LaunchHookTimeout}
	w.Cloud.AddHook(handlertest.Workers, hook)
	w.Cloud.SetFailing("DescribeInstances", true)
	instance := w.Cloud.Launch(handlertest.Workers)

	w.dispatch(w.Events())

	queued := w.launches.Receive().Records
	if len(queued) != 1 {
		t.Fatalf("got %d launches", len(queued))
	}
	if launch, err := job.DecodeLaunch(queued[0].Body); err != nil || launch.Instance != instance {
		t.Errorf("got %+v, %v", launch, err)
	}
}

func TestListedGroupThatATagGivesToAnotherInstallationIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	instance := w.Launch(handlertest.Workers)
	w.Cloud.UpdateGroup(handlertest.Workers, func(g *cloud.Group) {
		g.Tags = map[string]string{topology.InstallationTag: "blue"}
	})
	w.Cloud.ScaleIn(instance)

	w.dispatch(w.Events())

	w.expectStage(instance, "")
	w.expectNoJob()
}
