package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// storedAt is when testdata/stored-v1.json was taken from a lab that ran commit 64cae2e.
var storedAt = time.Date(2026, time.December, 29, 3, 22, 45, 0, time.UTC)

// A storedDrain is what a release had written about one instance.
type storedDrain struct {
	Jobs []json.RawMessage
	Node json.RawMessage
	Tags map[string]string
}

// storedByVersion1 has the scene's own names put in, and its times moved to the present.
func (s *scene) storedByVersion1(scaledIn, rolled string) (stored struct{ ScaledIn, Rolled storedDrain }) {
	s.t.Helper()
	file, err := os.ReadFile("testdata/stored-v1.json")
	s.must(err)
	text := strings.NewReplacer(
		"site-1", s.Name, "1ff84b44-f65e-4d5c-a531-00d59904b7f4", s.lastAction(scaledIn).Token,
		"i-08997fed466f6cf56", scaledIn, "node-d466f6cf56", lab.NodeName(scaledIn),
		"i-0af0b464aaed2c5d1", rolled, "node-4aaed2c5d1", lab.NodeName(rolled),
	).Replace(string(file))
	since := time.Since(storedAt).Truncate(time.Second)
	text = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`).ReplaceAllStringFunc(text, func(then string) string {
		at, err := time.Parse(time.RFC3339Nano, then)
		s.must(err)
		return at.Add(since).Format(time.RFC3339Nano)
	})
	s.must(json.Unmarshal([]byte(text), &stored))
	return stored
}

func (s *scene) restore(instance string, stored storedDrain) {
	s.t.Helper()
	s.patchNode(instance, string(stored.Node))
	s.releaseAsVersion1(s.podsOn(instance)[0])
	for key, value := range stored.Tags {
		s.tag(instance, key, value)
	}
	for i, job := range stored.Jobs {
		_, err := s.SQS.SendMessage(s.t.Context(), &sqs.SendMessageInput{
			QueueUrl: &s.Jobs.URL, MessageBody: new(string(job)),
			MessageGroupId: &instance, MessageDeduplicationId: new(fmt.Sprint(instance, "-", i)),
		})
		s.must(err)
	}
}

func TestScaleInAndRollThatTheFirstReleaseBeganAreFinished(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.fill(2)
	scaledIn, rolled := old[0], old[1]
	s.Cloud.RouteEvents("")
	s.Cloud.ScaleIn(scaledIn)
	_, err := autoscaling.NewFromConfig(s.Cloud.Config()).DetachInstances(t.Context(), &autoscaling.DetachInstancesInput{
		AutoScalingGroupName: &s.Name, InstanceIds: []string{rolled}, ShouldDecrementDesiredCapacity: new(true),
	})
	s.must(err)
	stored := s.storedByVersion1(scaledIn, rolled)
	s.restore(scaledIn, stored.ScaledIn)
	s.restore(rolled, stored.Rolled)
	s.launch(s.Name, 2)

	// With no event and no sweep, only the stored jobs can do the work.
	s.startFunctions()

	s.awaitRetired(scaledIn)
	s.must(s.AwaitGone(t.Context(), rolled))
	s.awaitIdle()
	s.sweepTwice()
	s.expectSettledFleet(2)
	if report := s.expectNoDip(); len(report.Stops) != 2 {
		t.Errorf("the pods that were stopped are %v, want the two that were released", report.Stops)
	}
}
