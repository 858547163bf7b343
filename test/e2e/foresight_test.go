package e2e

import (
	"fmt"
	"regexp"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func eventOf(source, kind string, sent time.Time, detail string) string {
	return fmt.Sprintf(`{"source": %q, "detail-type": %q, "account": %q, "region": %q, "time": %q, "detail": %s}`,
		source, kind, cloud.Account, cloud.Region, sent.Format(time.RFC3339), detail)
}

func spotNotice(instance string, age time.Duration) string {
	return eventOf("aws.ec2", "EC2 Spot Instance Interruption Warning", time.Now().Add(-age),
		fmt.Sprintf(`{"instance-id": %q}`, instance))
}

func (s *scene) hookNotices(instances ...string) (bodies []string) {
	for _, instance := range instances {
		bodies = append(bodies, eventOf("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action", time.Now(), fmt.Sprintf(
			`{"EC2InstanceId": %q, "AutoScalingGroupName": %q, "LifecycleHookName": %q, "LifecycleTransition": %q}`,
			instance, s.Name, topology.TerminateHook, topology.Terminating)))
	}
	return bodies
}

// A foresight is what was said of a drain before it ran.
type foresight struct {
	s    *scene
	text string
}

// observe hands the notices to dispatch in observe mode, and then puts the site's settings back.
func (s *scene) observe(notices ...string) foresight {
	s.t.Helper()
	observing := s.settings
	observing.Top = "mode: observe"
	s.must(s.Configure(observing))
	handlers, before := s.handlers(topology.Dispatch()), len(s.log.String())
	s.must(s.Configure(s.settings))
	var batch events.SQSEvent
	for i, body := range notices {
		batch.Records = append(batch.Records, events.SQSMessage{MessageId: fmt.Sprint(i), Body: body})
	}
	_, err := handlers.Dispatch(s.t.Context(), batch)
	s.must(err)
	return foresight{s, s.log.String()[before:]}
}

func (s *scene) dryRun(instances []string) foresight {
	s.t.Helper()
	return foresight{s, s.drain(instances, "--dry-run").expectExit(0).output()}
}

// says checks on how many lines a pattern matches.
func (f foresight) says(times int, pattern string) foresight {
	f.s.t.Helper()
	if got := len(regexp.MustCompile("(?m)^.*(?:"+pattern+").*$").FindAllString(f.text, -1)); got != times {
		f.s.t.Errorf("%d lines are like %s, want %d:\n%s", got, pattern, times, f.text)
	}
	return f
}

// expectForeseen checks that a dry run and observe mode both have that decision and reason for so many of web's pods.
func (s *scene) expectForeseen(leaving []string, pods int, decision, reason string) {
	s.t.Helper()
	s.dryRun(leaving).says(pods, `/web-\S+ +`+decision+` .*`+reason)
	s.observe(s.hookNotices(leaving...)...).says(pods, `msg="would (be )?`+decision+`".*/web-.*`+reason)
}
