package roll

import (
	"slices"
	"strings"
	"testing"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/handlertest"
)

func rollOf(w *handlertest.World, group string) Roll {
	return Roll{Fleet: w.Fleet, Config: w.Config, Group: group, Note: func(string) {}}
}

func dueOf(w *handlertest.World, instance string) string {
	return w.Cloud.Instance(instance).Tags[topology.DueTag]
}

func TestSecondRollJoinsTheFirstAndCancelEndsBoth(t *testing.T) {
	w := handlertest.New(t)
	old, r := w.Launch(handlertest.Workers), rollOf(w, handlertest.Workers)
	_, err := r.Start(t.Context(), Terms{})
	w.Must(err)
	replacement := w.Launch(handlertest.Workers)

	report, err := r.Start(t.Context(), Terms{Force: true})
	w.Must(err)
	if !slices.Equal(report.ids(), []string{old}) || dueOf(w, replacement) != "" {
		t.Errorf("got %+v, want only the old instance", report)
	}
	if due := dueOf(w, old); !strings.HasPrefix(due, "roll ") || !strings.HasSuffix(due, " force=true") {
		t.Errorf("the tag is %q", due)
	}

	report, err = r.Cancel(t.Context())
	if err != nil || report.Count(Kept) != 1 || dueOf(w, old) != "" {
		t.Errorf("got %+v, %v, and the tag %q", report, err, dueOf(w, old))
	}
}

func TestDryRunOrRefusedRollTagsNothing(t *testing.T) {
	w := handlertest.New(t)
	w.Launch(handlertest.Workers)
	w.Launch(handlertest.Unmanaged)
	dry := rollOf(w, handlertest.Workers)
	dry.DryRun = true
	if report, err := dry.Start(t.Context(), Terms{}); err != nil || report.Count(Waiting) != 1 {
		t.Errorf("got %+v, %v", report, err)
	}
	for group, cause := range map[string]string{
		handlertest.Unmanaged: "it is not in the configuration", "work*": `there is no Auto Scaling group "work*"`,
	} {
		if _, err := rollOf(w, group).Start(t.Context(), Terms{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", group, err, cause)
		}
	}
	if calls := w.Cloud.Calls("CreateTags"); calls > 0 {
		t.Errorf("tags were written %d times", calls)
	}
}

func TestPauseTakesEveryHookedGroupAndAMistypedNameStopsNoOther(t *testing.T) {
	w := handlertest.New(t)
	w.Cloud.RemoveHooks(handlertest.Unmanaged)
	s := Switch{Fleet: w.Fleet, Note: func(string) {}}
	isPaused := func(group string) bool { return w.Cloud.Group(group).OwnTags[topology.PausedTag] != "" }

	w.Must(s.Pause(t.Context(), nil))
	if !isPaused(handlertest.Workers) || isPaused(handlertest.Unmanaged) {
		t.Error("want the group with the hook paused, and no other")
	}

	err := s.Resume(t.Context(), []string{"wrokers", handlertest.Workers})
	if err == nil || isPaused(handlertest.Workers) {
		t.Errorf("got %v, want an error and the group resumed", err)
	}
}
