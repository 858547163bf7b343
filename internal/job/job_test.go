package job

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// storedByVersion1 is a stored format: every later release must read it as this one does.
const storedByVersion1 = `{"lifeboatJob":1,"instance":"i-1","cluster":"c","node":"n","began":"2026-03-01T12:00:00Z",` +
	`"cordoned":"2026-03-01T12:00:01Z","deadline":"2026-03-01T12:02:00Z","expires":"2026-03-01T12:07:00Z","spot":true,` +
	`"hook":{"group":"g","name":"h","token":"t","timeoutSeconds":300,"lastHeartbeat":"2026-03-01T12:00:00Z"}}`

// withClocks is the same job as it is written today.
const withClocks = `{"lifeboatJob":2,"instance":"i-1","cluster":"c","node":"n","began":"2026-03-01T12:00:00Z",` +
	`"expires":"2026-03-01T12:07:00Z","entries":[{"cause":"spot","began":"2026-03-01T12:00:00Z",` +
	`"notice":{"at":"2026-03-01T12:00:00Z","deadline":"2026-03-01T12:02:00Z"}}],"cordoned":"2026-03-01T12:00:01Z",` +
	`"hook":{"group":"g","name":"h","token":"t","timeoutSeconds":300,"lastHeartbeat":"2026-03-01T12:00:00Z"}}`

func spotAt(sent time.Time) Job {
	notice := terms.Notice{At: sent, Deadline: sent.Add(2 * time.Minute)}
	return New("i-1", "c", terms.Entry{Cause: terms.Spot, Notice: notice}, sent)
}

func hookedAt(sent time.Time, drainTimeout time.Duration) Job {
	notice := terms.HookNotice(sent, drainTimeout, GlobalTimeout(time.Minute))
	j := New("i-1", "c", terms.Entry{Cause: terms.Terminate, Notice: notice}, sent)
	j.Hook = &Hook{Group: "g", Name: "h", TimeoutSeconds: 60}
	return j
}

func TestVersion1IsReadAndWrittenAsVersion2(t *testing.T) {
	want := spotAt(noon)
	want.Node, want.Cordoned = "n", noon.Add(time.Second)
	want.Hook = &Hook{Group: "g", Name: "h", Token: "t", TimeoutSeconds: 300, LastHeartbeat: noon}

	for _, body := range []string{storedByVersion1, withClocks} {
		got, err := Decode(body)
		if diff := cmp.Diff(want, got); err != nil || diff != "" || got.GroupName() != "g" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
	if body, err := want.Encode(); err != nil || body != withClocks {
		t.Errorf("got %s, %v", body, err)
	}
}

func TestEachCauseOfVersion1BecomesAnEntry(t *testing.T) {
	at := func(minute time.Duration) time.Time { return noon.Add(minute * time.Minute) }
	const clocks = `"spot":true,"missed":true,"reclaim":{"at":"2026-03-01T12:01:00Z","deadline":"2026-03-01T12:03:00Z"},` +
		`"hookClock":{"at":"2026-03-01T11:59:00Z","deadline":"2026-03-01T12:29:00Z","limit":"2026-03-01T13:00:00Z",` +
		`"pausedSeconds":7,"pausedSince":"2026-03-01T12:01:00Z"},`
	for causes, want := range map[string]terms.Entries{
		"": {{Cause: terms.Terminate, Began: noon, Notice: terms.Notice{At: noon, Deadline: at(2), Limit: at(500)}}},
		clocks: {
			{Cause: terms.Spot, Began: noon, Missed: true, Notice: terms.Notice{At: at(1), Deadline: at(3)}},
			{Cause: terms.Terminate, Began: noon, Missed: true, Notice: terms.Notice{
				At: at(-1), Deadline: at(29), Limit: at(60), PausedSeconds: 7, PausedSince: at(1),
			}},
		},
		`"planned":true,`: {{Planned: true, Began: noon, GiveUp: at(2)}},
	} {
		got, err := Decode(strings.Replace(storedByVersion1, `"spot":true,`, causes, 1))
		if diff := cmp.Diff(want, got.Entries); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
}

func TestProgressIsStoredAndSurvivesAMerge(t *testing.T) {
	body := strings.Replace(withClocks, `"hook"`,
		`"drainBegan":"2026-03-01T12:00:00Z","line":{"pods":3,"until":"2026-03-01T12:00:09Z"},`+
			`"excluded":"2026-03-01T12:00:02Z",`+
			`"emptied":"2026-03-01T12:00:03Z","graceEnds":"2026-03-01T12:00:04Z","returns":{"uid":2},`+
			`"failingSince":{"uid":"2026-03-01T12:00:00Z"},`+
			`"unreachable":"2026-03-01T12:00:05Z","nodeMissing":"2026-03-01T12:00:06Z",`+
			`"daemonsStopped":"2026-03-01T12:00:07Z",`+
			`"forced":"2026-03-01T12:00:08Z","hook"`, 1)
	body = strings.Replace(body, `"cordoned"`, `"surged":true,"stopped":true,"balanced":true,`+
		`"needs":{"milliCPU":250,"memoryBytes":1024,"pods":1},"tagged":true,"cordoned"`, 1)
	body = strings.Replace(body, `"node"`, `"group":"g","paused":true,"node"`, 1)
	advanced, advancedErr := Decode(body)
	fresh, freshErr := Decode(storedByVersion1)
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
		{`"lifeboatJob":1`, `"lifeboatJob":3`, "format 3"},
		{`"lifeboatJob":1,`, "", "no lifeboatJob version"},
		{`"deadline"`, `"other"`, "lacks a deadline"},
		{`:300`, `:0`, "hook lacks"},
		{"{", "", "not a drain job"},
	} {
		_, err := Decode(strings.Replace(storedByVersion1, tc.from, tc.to, 1))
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
		if got := terms.HookNotice(noon, tc.drain, GlobalTimeout(tc.heartbeat)).Deadline.Sub(noon); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func TestMergedJobKeepsEachCauseAndGoesByTheMostPressing(t *testing.T) {
	planned := New("i-1", "c", terms.Entry{Cause: terms.Roll, Planned: true, GiveUp: noon.Add(time.Second)}, noon)
	spot, hooked := spotAt(noon), hookedAt(noon.Add(-time.Minute), time.Hour)
	for _, merged := range []Job{planned.Merge(spot).Merge(hooked), hooked.Merge(spot).Merge(planned)} {
		got := merged.Terms(noon)
		if !got.IsReclaimed() || !got.Deadline.Equal(noon.Add(2*time.Minute)) || len(got.Entries) != 3 || merged.Hook == nil {
			t.Errorf("merged = %+v, want spot's deadline, and the hook", merged)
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
		j.Entries = j.Entries.Pause(paused, at(minute))
		body, _ := j.Encode()
		stored, err := Decode(body)
		// The event comes again, and sweep finds the hook too.
		j = hookedAt(noon, 30*time.Minute).Merge(stored).Merge(hookedAt(at(minute), 30*time.Minute))
		j.Prolong(at(minute))
		n := j.Terms(at(minute)).Notices
		if err != nil || !n.Deadline().Equal(want) || !j.Expires.After(want) {
			t.Errorf("at minute %d: got %+v and %v, want the deadline %v", minute, j, err, want)
		}
	}
	tick(5, true, at(30))
	tick(45, true, at(70))
	tick(45, false, at(70))
	tick(50, false, at(70))
	tick(50, true, at(70))
	tick(90, true, at(100))

	j = j.Merge(spotAt(at(90)))
	tick(91, true, at(92))
}
