package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func TestHooksNoticeThatAWSCannotConfirmDrainsNothing(t *testing.T) {
	s := newScene(t, lab.Settings{})
	healthy := s.populate(1, 1, lab.Workload{Name: "web"})[0]
	s.Cloud.SetFailing("RecordLifecycleActionHeartbeat", true)

	response, err := s.handlers(topology.Dispatch()).Dispatch(t.Context(),
		s.restamped("terminate-hook.json", healthy, time.Now()))

	if queued := s.jobsQueued(); err != nil || len(response.BatchItemFailures) != 1 || queued > 0 {
		t.Errorf("got %+v, %v and %d jobs; want the message to come again", response, err, queued)
	}
	s.expectUntouched(healthy)
}

func TestReplaySaysWhyItDropsANoticeAndADryRunStillShowsThePlan(t *testing.T) {
	s := newScene(t, lab.Settings{})
	healthy := s.populateGroup(s.addTaggedGroup(), lab.Workload{Name: "web"})
	spot := func(age time.Duration) string {
		return string(s.restamp("spot-interruption.json", healthy, time.Now().Add(-age)))
	}
	for reason, event := range map[string]string{
		"the notice is from account": strings.ReplaceAll(spot(0), cloud.Account, "999999999999"),
		"the notice is from region":  strings.ReplaceAll(spot(0), cloud.Region, "eu-north-1"),
		"the notice is too old":      spot(125 * time.Second),
		"which is in the future":     spot(-time.Hour),
	} {
		if output, err := s.replay(nil, []byte(event)); err != nil || !strings.Contains(output, reason) {
			t.Errorf("%v, want %q\n%s", err, reason, output)
		}
		output, err := s.replay([]string{"--dry-run"}, []byte(event))
		if err != nil || !strings.Contains(output, reason) || !strings.Contains(output, "would surge") {
			t.Errorf("%v, want %q and a plan\n%s", err, reason, output)
		}
	}
	s.expectUntouched(healthy)
	s.expectNeverDetached(healthy)
}

// storedJob is overdue, so that a drain would delete the pods at once.
func storedJob(instance, more string) events.SQSEvent {
	now := time.Now()
	return events.SQSEvent{Records: []events.SQSMessage{{MessageId: "job", Body: fmt.Sprintf(
		`{"lifeboatJob": 1, "instance": %q, "cluster": %q, "began": %q, "deadline": %[3]q, "expires": %q%s}`,
		instance, lab.ClusterName, now.Format(time.RFC3339), now.Add(time.Minute).Format(time.RFC3339), more)}}}
}

func TestEditedOrNewerJobTouchesNothing(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.Cloud.AddGroup(cloud.Group{Name: "strangers"})
	ours, stranger := s.launch(s.Name, 1)[0], s.launch("strangers", 1)[0]
	s.populate(0, 0, lab.Workload{Name: "web", Replicas: 2, Adjust: filling})
	hook := func(name, more string) string {
		return fmt.Sprintf(`, "hook": {"group": %q, "name": %q, "timeoutSeconds": 300%s}`, s.Name, name, more)
	}
	justHeard := `, "lastHeartbeat": "` + time.Now().Format(time.RFC3339) + `"`
	for _, c := range []struct{ instance, more, logged string }{
		{ours, "", "the job has no cause"},
		{ours, `, "spot": true, "lifeboatJob": 3`, "this lifeboat reads only up to 2"},
		{ours, `, "spot": true, "expires": "2999-01-01T00:00:00Z"`, "further apart than any hook allows"},
		{ours, `, "planned": true`, "tags no longer ask for this drain"},
		{ours, hook("someone-elses", justHeard), "is not lifeboat's to answer"},
		{
			ours, hook(topology.TerminateHook, `, "lastHeartbeat": "2999-01-01T00:00:00Z"`),
			"the lifecycle action is already over",
		},
		{"i-*", `, "spot": true`, "which is no instance ID"},
		{stranger, `, "spot": true, "group": "` + s.Name + `"`, "it is in no configured group"},
		{stranger, hook(topology.TerminateHook, justHeard), "it is in no configured group"},
	} {
		before := strings.Count(s.log.String(), c.logged)
		_, err := s.handlers(topology.UrgentDrain()).Drain(t.Context(), storedJob(c.instance, c.more))
		if err != nil || strings.Count(s.log.String(), c.logged) == before {
			t.Errorf("%s: %v, and the log does not say %q", c.more, err, c.logged)
		}
		s.expectUntouched(ours)
		s.expectUntouched(stranger)
	}
}

func TestPodWithAnUnreadableReleaseIsNotEvicted(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	instance := s.populate(1, 1)[0]
	s.kubectl("run", "copy", "--image=app", `--annotations=lifeboat/released={"version": 2}`,
		`--overrides={"spec": {"nodeName": "`+lab.NodeName(instance)+`"}}`)
	s.must(s.AwaitWhole(t.Context()))

	s.drain([]string{instance}).expectExit(1, "is not one that this lifeboat can read")
	s.lifeboat("undo", lab.NodeName(instance)).expectExit(1, "is not one that this lifeboat can read")

	if stops := s.report().Stops; len(stops) > 0 {
		t.Errorf("it was stopped: %v", stops)
	}
	s.kubectl("delete", "pod", "copy")
}
