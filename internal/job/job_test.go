package job

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lifeboat-k8s/lifeboat/internal/deadline"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// version1 is a stored format: every later release must read it as this one does.
const version1 = `{"lifeboatJob":1,"instance":"i-1","cluster":"c","node":"n","began":"2026-03-01T12:00:00Z",` +
	`"cordoned":"2026-03-01T12:00:01Z","deadline":"2026-03-01T12:02:00Z","expires":"2026-03-01T12:07:00Z","spot":true,` +
	`"hook":{"group":"g","name":"h","token":"t","timeoutSeconds":300,"lastHeartbeat":"2026-03-01T12:00:00Z"}}`

// withClocks is the same job as it is written today.
var withClocks = strings.Replace(version1, `"expires"`,
	`"reclaim":{"at":"2026-03-01T12:00:00Z","deadline":"2026-03-01T12:02:00Z"},"expires"`, 1)

func spotAt(sent, now time.Time) Job {
	return NewSpot("i-1", "c", deadline.Notice{At: sent, Deadline: sent.Add(2 * time.Minute)}, now)
}

func hookedAt(sent time.Time, drainTimeout time.Duration) Job {
	return NewHooked("i-1", "c", Hook{Group: "g", Name: "h", TimeoutSeconds: 60},
		NewHookClock(sent, drainTimeout, GlobalTimeout(time.Minute)), sent)
}

func TestVersion1IsReadAndWritten(t *testing.T) {
	want := spotAt(noon, noon)
	want.Node, want.Cordoned = "n", noon.Add(time.Second)
	want.Hook = &Hook{Group: "g", Name: "h", Token: "t", TimeoutSeconds: 300, LastHeartbeat: noon}

	got, err := Decode(version1)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if body, err := want.Encode(); err != nil || body != withClocks {
		t.Errorf("got %s, %v", body, err)
	}
	hooked, err := Decode(strings.Replace(version1, `"spot":true,`, "", 1))
	diff := cmp.Diff(deadline.Notices{{At: noon, Deadline: noon.Add(2 * time.Minute)}}, hooked.Notices(noon))
	if err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if got.GroupName() != "g" {
		t.Error("a job that names its group only in its hook could not be paused")
	}
}

func TestProgressIsStoredAndSurvivesAMerge(t *testing.T) {
	body := strings.Replace(withClocks, `"hook"`,
		`"surged":true,"stopped":true,"balanced":true,"excluded":"2026-03-01T12:00:02Z",`+
			`"emptied":"2026-03-01T12:00:03Z","graceEnds":"2026-03-01T12:00:04Z","returns":{"uid":2},`+
			`"failedPatches":{"uid":1},"unreachable":"2026-03-01T12:00:05Z","nodeMissing":"2026-03-01T12:00:06Z",`+
			`"daemonsStopped":"2026-03-01T12:00:07Z",`+
			`"needs":{"milliCPU":250,"memoryBytes":1024,"pods":1},"tagged":true,`+
			`"forced":"2026-03-01T12:00:08Z","missed":true,"hook"`, 1)
	body = strings.Replace(body, `"node"`, `"group":"g","paused":true,"node"`, 1)
	advanced, advancedErr := Decode(body)
	fresh, freshErr := Decode(version1)
	if err := errors.Join(advancedErr, freshErr); err != nil {
		t.Fatal(err)
	}
	for _, merged := range []Job{advanced.Merge(fresh), fresh.Merge(advanced)} {
		if got, err := merged.Encode(); err != nil || got != body {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestJobThatCouldBeMisreadIsRefused(t *testing.T) {
	for _, tc := range []struct{ from, to, want string }{
		{`"lifeboatJob":1`, `"lifeboatJob":2`, "format 2"},
		{`"lifeboatJob":1,`, "", "no lifeboatJob version"},
		{`"deadline"`, `"other"`, "lacks one of"},
		{`:300`, `:0`, "hook lacks"},
		{"{", "", "not a drain job"},
	} {
		_, err := Decode(strings.Replace(version1, tc.from, tc.to, 1))
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestHookDeadlineRespectsAWSsCap(t *testing.T) {
	for _, tc := range []struct{ drain, heartbeat, want time.Duration }{
		{30 * time.Minute, 5 * time.Minute, 30 * time.Minute},
		{3 * time.Hour, 30 * time.Second, 50 * time.Minute},
		{100 * time.Hour, 2 * time.Hour, 48 * time.Hour},
	} {
		if got := NewHookClock(noon, tc.drain, GlobalTimeout(tc.heartbeat)).Deadline.Sub(noon); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func TestHookNeverExtendsASpotDeadline(t *testing.T) {
	for _, hookAfter := range []time.Duration{-time.Minute, time.Minute} {
		spot, hooked := spotAt(noon, noon), hookedAt(noon.Add(hookAfter), time.Hour)
		for _, merged := range []Job{spot.Merge(hooked), hooked.Merge(spot)} {
			if !merged.Deadline.Equal(spot.Deadline) ||
				!merged.Cutoff().Equal(spot.Deadline) || !merged.Spot || merged.Hook == nil {
				t.Errorf("merged = %+v, want spot's deadline and the hook", merged)
			}
		}
	}
}

func TestANoticeOverrulesAPlan(t *testing.T) {
	planned := NewPlanned("i-1", "c", noon, noon.Add(time.Minute), noon)
	if body, err := planned.Encode(); err != nil || !strings.Contains(body, `"planned":true`) {
		t.Errorf("got %s, %v", body, err)
	}
	hooked := hookedAt(noon.Add(time.Second), time.Hour)
	for _, merged := range []Job{planned.Merge(hooked), hooked.Merge(planned)} {
		if merged.Planned || !merged.Deadline.Equal(hooked.Deadline) {
			t.Errorf("merged = %+v, want the notice's deadline: a plan's is only when to give up", merged)
		}
	}
}

func TestMergedJobsDoNotMultiplyHeartbeats(t *testing.T) {
	stale := Job{Hook: &Hook{TimeoutSeconds: 300}}
	fresh := Job{Hook: &Hook{TimeoutSeconds: 300, LastHeartbeat: noon}}
	for _, merged := range []Job{stale.Merge(fresh), fresh.Merge(stale)} {
		if merged.Hook.HeartbeatDue(noon.Add(99*time.Second)) || !merged.Hook.HeartbeatDue(noon.Add(100*time.Second)) {
			t.Errorf("the heartbeat of %+v is not due a third of the timeout after the last", merged.Hook)
		}
	}
}

func TestPauseStopsAHooksClockUpToAWSsLimitButNotSpots(t *testing.T) {
	at := func(minute time.Duration) time.Time { return noon.Add(minute * time.Minute) }
	j := hookedAt(noon, 30*time.Minute)
	tick := func(minute time.Duration, paused bool, want time.Time) {
		t.Helper()
		j.Paused = paused
		j.Tick(at(minute))
		body, _ := j.Encode()
		stored, err := Decode(body)
		// The event comes again, and sweep finds the hook too.
		j = hookedAt(noon, 30*time.Minute).Merge(stored).Merge(hookedAt(at(minute), 30*time.Minute))
		j.Tick(at(minute))
		n := j.Notices(at(minute))
		if err != nil || !j.Deadline.Equal(want) || !n.Deadline().Equal(want) || !j.Expires.After(want) {
			t.Errorf("at minute %d: got %+v and %v, want the deadline %v", minute, j, err, want)
		}
	}
	tick(5, true, at(30))
	tick(45, true, at(70))
	tick(45, false, at(70))
	tick(50, false, at(70))
	tick(50, true, at(70))
	tick(90, true, at(100))

	j = j.Merge(spotAt(at(90), at(90)))
	tick(91, true, at(92))
}
