package drain

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/simulator"
)

// These have the default surge timeout and notice.
func TestFaultsThatAreNoReasonToStopAPodEarly(t *testing.T) {
	t.Parallel()
	const forced = 29 * time.Minute
	timeIsUp, inDoubt := []simulator.Reason{simulator.TimeIsUp}, []simulator.Reason{simulator.MayBeInWay}
	trouble := func(kind simulator.TroubleKind, lasts time.Duration) func(*scenario) {
		return func(s *scenario) { s.options.Troubles["app0"] = simulator.Trouble{Kind: kind, For: lasts} }
	}
	for name, c := range map[string]struct {
		arrange func(*scenario)
		want    []simulator.Reason
	}{
		"a node joins after 25 minutes":    {func(s *scenario) { s.spareJoins = 25 * time.Minute }, nil},
		"no node joins":                    {func(s *scenario) { s.spareJoins = time.Hour }, timeIsUp},
		"an image comes after 25 minutes":  {trouble(simulator.BadImage, 25*time.Minute), nil},
		"a replacement awaits a lock":      {trouble(simulator.Locked, forced), inDoubt},
		"a webhook is down for 7 s":        {func(s *scenario) { s.options.Outage = 7 * time.Second }, nil},
		"a webhook is down for 9 minutes":  {func(s *scenario) { s.options.Outage = 9 * time.Minute }, nil},
		"a webhook is down for good":       {func(s *scenario) { s.options.Outage = forced }, inDoubt},
		"it is, and the machine can stay":  {func(s *scenario) { s.options.Outage = time.Hour; s.stays() }, nil},
		"three workloads share one's room": {sharedQuota, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				s := newScenario(t, 1).goesIn(30 * time.Minute)
				s.options.Settings.SurgeTimeout, s.apps["app0"] = 10*time.Minute, app{nodes: s.leaving}
				c.arrange(s)

				var got []simulator.Reason
				for _, stop := range s.play() {
					got = append(got, stop.Reason)
				}

				if !slices.Equal(got, c.want) || s.notice.At.IsZero() != (len(s.Pods(s.isLeft)) > 0) {
					t.Errorf("got %v with %d pods left, want %v", s.EarlyStops(), len(s.Pods(s.isLeft)), c.want)
				}
			})
		})
	}
}

func sharedQuota(s *scenario) {
	s.apps["app1"], s.apps["app2"], s.options.Quota = s.apps["app0"], s.apps["app0"], new(4)
}
