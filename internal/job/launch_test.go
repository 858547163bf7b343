package job

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// launch1 is a stored format: every later release must read it as this one does.
const launch1 = `{"lifeboatLaunch":1,"instance":"i-1","group":"g","sent":"2026-03-01T11:59:00Z",` +
	`"began":"2026-03-01T12:00:00Z",` +
	`"expires":"2026-03-01T12:14:00Z","returning":true,"intoPool":true,"hook":{"group":"g","name":"h",` +
	`"token":"t","timeoutSeconds":60},` +
	`"ours":true,"cluster":"c","reservation":{"milliCPU":500,"memoryBytes":1024,"storageBytes":1,"profile":"p",` +
	`"field":"kubeReserved"},` +
	`"policy":"abc","node":"n","searched":"2026-03-01T12:00:00Z","tagged":true,"annotated":true,"opened":true}`

func TestLaunchVersion1IsReadAndWritten(t *testing.T) {
	want := NewLaunch("i-1", Hook{Group: "g", Name: "h", Token: "t", TimeoutSeconds: 60},
		noon.Add(-time.Minute), 10*time.Minute, noon)
	want.Returning, want.IntoPool, want.Ours, want.Tagged, want.Annotated, want.Opened = true, true, true, true, true, true
	want.Cluster, want.Policy, want.Node, want.Searched = "c", "abc", "n", noon
	want.Reservation = &reserve.Reservation{
		Resources: reserve.Resources{CPU: 500, Memory: 1024, Storage: 1}, Profile: "p", Field: reserve.KubeReserved,
	}

	got, err := DecodeLaunch(launch1)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if body, err := want.Encode(); err != nil || body != launch1 {
		t.Errorf("got %s, %v", body, err)
	}
}

func TestLaunchThatCouldBeMisreadIsRefused(t *testing.T) {
	for body, want := range map[string]string{
		strings.Replace(launch1, `Launch":1`, `Launch":2`, 1): "format 2",
		strings.Replace(launch1, `"sent"`, `"other"`, 1):      "lacks one of",
		storedByVersion1: "not a launch job",
	} {
		if _, err := DecodeLaunch(body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLaunchOutOfAWarmPoolWinsOverTheOneIntoIt(t *testing.T) {
	for _, after := range []time.Duration{0, time.Minute} {
		into, out := Launch{Sent: noon, IntoPool: true}, Launch{Sent: noon.Add(after), Returning: true}
		if into.Merge(out) != out || out.Merge(into) != out {
			t.Errorf("%s later, the first launch was kept", after)
		}
	}
}
