package job

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

func TestJobIsUrgentWhereACrashInTheNormalLaneCouldHurt(t *testing.T) {
	now := time.Now()
	hooked := func(heartbeatSeconds int, drainTimeout time.Duration) Job {
		j := hookedAt(now, drainTimeout)
		j.Hook.TimeoutSeconds = heartbeatSeconds
		return j
	}
	forcedIn := func(j Job, left time.Duration) Job {
		j.Forced = now.Add(left)
		return j
	}
	planned := New("i-1", "c", terms.Entry{Planned: true, GiveUp: now.Add(time.Second)}, now)
	for name, tc := range map[string]struct {
		job  Job
		want bool
	}{
		"spot": {spotAt(now.Add(time.Hour)), true},

		"a hook with the defaults":             {hooked(300, 30*time.Minute), false},
		"heartbeats that outlast a crash":      {hooked(135, 30*time.Minute), false},
		"heartbeats that might not":            {hooked(134, 30*time.Minute), true},
		"unseen pods, and a short notice":      {hooked(300, 170*time.Second), true},
		"pods that stop fast, and that notice": {forcedIn(hooked(300, 170*time.Second), 140*time.Second), false},
		"a pod that is about to be forced":     {forcedIn(hooked(300, 30*time.Minute), 89*time.Second), true},
		"a machine that may stay":              {planned, false},
		"maintenance that is about to begin":   {forcedIn(planned, time.Minute), true},
	} {
		if got := tc.job.IsUrgent(now); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestJobThatHadSatOutInvocationsStillOpens(t *testing.T) {
	got, err := Decode(strings.Replace(storedByVersion1, `"hook"`, `"yields":3,"hook"`, 1))
	if want, _ := Decode(storedByVersion1); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
