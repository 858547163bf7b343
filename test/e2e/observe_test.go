package e2e

import (
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// forbidWrites fails the test if the functions write anywhere. Asking which rights they have stores nothing.
func (s *scene) forbidWrites() {
	s.t.Helper()
	s.must(s.Isolate())
	var reads atomic.Int32
	question := regexp.MustCompile(`/selfsubjectaccessreviews `)
	s.Observe(func(call lab.Call) {
		if reads.Add(1); call.Writes && !question.MatchString(call.What) {
			s.t.Errorf("wrote: %s", call.What)
		}
	})
	s.t.Cleanup(func() {
		if reads.Load() == 0 {
			s.t.Error("no call at all was seen")
		}
	})
}

func TestObserverLogsWhatItWouldDoOnAnyHookAndWritesNothing(t *testing.T) {
	s := newBareScene(t, lab.Settings{Top: "mode: observe"})
	s.Cloud.AddHook(s.Name, cloud.Hook{Name: "nth", HeartbeatTimeout: time.Hour})
	s.Cloud.AddGroup(cloud.Group{Name: "strangers"})
	s.Cloud.AddHook("strangers", cloud.Hook{Name: "nth", HeartbeatTimeout: time.Hour})
	hooked := s.populate(1, 0, lab.Workload{Name: "web"}, lab.Workload{Name: "alone", Adjust: recreate})[0]
	others, stranger := s.launch(s.Name, 2), s.Cloud.Launch("strangers")
	s.forbidWrites()

	s.Cloud.ScaleIn(hooked, stranger)
	s.Cloud.Interrupt(others[0], 2*time.Minute)
	s.Cloud.ScheduleMaintenance(others[1], time.Now().Add(time.Hour))
	s.startFunctions()
	s.awaitIdle()
	s.must(s.sweep())

	node := " instance=" + hooked + " node=" + lab.NodeName(hooked)
	for _, line := range []string{
		`msg="would drain" kind=terminate cluster=production instance=` + hooked + `.* hook=nth deadline=\d{4}`,
		`msg="would cordon" cluster=production` + node,
		`msg="would surge" cluster=production` + node + ` pod=\S+/web-`,
		`msg="would evict" cluster=production` + node + ` pod=\S+/alone-.*Recreate`,
		`level=WARN msg="would dip".*/alone"`,
		`msg="would detach".*` + others[0],
		`msg="would replace the instance".*` + others[1],
		`msg=ignored.*` + stranger,
	} {
		s.awaitLog(line)
	}
	for _, instance := range append(others, hooked) {
		s.expectUntouched(instance)
		s.expectTags(instance, "lifeboat:", recorded{})
	}
	s.expectMetrics(map[string]float64{"Notices": 2, "Sweeps": 1, "SweepErrors": 0})

	s.Cloud.SetFailing("DescribeCluster", true)
	if s.sweep() == nil {
		t.Error("a cluster that cannot be reached went unnoticed")
	}
	s.expectMetrics(map[string]float64{"Sweeps": 2, "SweepErrors": 1})
}

func TestReplaysDryRunShowsThePlanOfAnOldEvent(t *testing.T) {
	s := newScene(t, lab.Settings{})
	instance := s.populateGroup(s.addTaggedGroup(), lab.Workload{Name: "web"})
	s.Cloud.ScaleIn(instance)

	output, err := s.replay([]string{"--dry-run"}, s.restamp("terminate-hook.json", instance, sampleTime))

	if err != nil || !regexp.MustCompile(`msg="would surge".*/web-`).MatchString(output) {
		t.Errorf("replay ended with %v\n%s", err, output)
	}
	s.expectUntouched(instance)
}
