package roll

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

func needed(m *Machine)  { m.Refusal = "volume" }
func stopped(m *Machine) { m.Stopped = true }

func TestMachineThatTheClusterNeedsOutlivesItsMaintenanceAndItsStop(t *testing.T) {
	retained, replacement := detached(Retained, time.Minute), machine("new", young)
	cause := func(c terms.Cause) trait { return func(m *Machine) { m.Due.Cause = c } }
	paused := func(g *Group) { g.Paused, g.Unable = true, PausedReason }
	controlPlane := func(g *Group) { g.Limits = limits(0, 1); g.Limits.ControlPlane = true }
	const told, isStopped = "volume. It is kept through its maintenance at 2026-03-02T12",
		"it has stopped, and is kept until you start it, although a stop wipes instance store"
	for name, tc := range map[string]struct {
		group Group
		want  string
	}{
		"far from its date it is held up": {group(1, machine("a", dueBy(24*time.Hour), needed)), "a " + told},
		"also once it has a replacement": {
			group(1, machine("a", dueBy(24*time.Hour), needed, detached(Surging, 0)), replacement), "a surging " + told,
		},
		"near its date it leaves its group": {group(1, machine("a", dueBy(35*time.Minute), needed)), "a surging detach"},
		"although the group is paused": {
			group(1, machine("a", dueBy(time.Minute), needed)).with(paused), "a surging detach its group is paused",
		},
		"and another has the turn": {
			group(2, machine("a", dueBy(time.Minute)), machine("b", due, detached(Surging, 0))), "a surging detach",
		},
		"a control plane's leaves only if it is needed": {
			group(1, machine("a", dueBy(time.Minute))).with(controlPlane), "a draining drain",
		},
		"it is drained": {group(1, machine("a", dueBy(time.Minute), needed, detached(Surging, 0))), "a draining drain"},
		"and then waits until AWS closes the event": {group(1, machine("a", dueBy(-24*time.Hour), retained)), ""},
		"even if it has stopped":                    {group(1, machine("a", dueBy(-time.Hour), retained, stopped)), ""},
		"it keeps no turn meanwhile": {
			group(1, machine("a", dueBy(time.Minute), retained), machine("b", due)), "b surging detach",
		},
		"a further consent has it drained again": {
			group(1, machine("a", dueBy(time.Minute), retained, func(m *Machine) { m.Due.Since = noon })), "a draining drain",
		},
		"a later date reopens it":     {group(1, machine("a", dueBy(24*time.Hour), retained), replacement), "a stalled"},
		"afterwards it is given back": {group(1, machine("a", retained), replacement), "a returning attach"},
		"a stopped spot instance is kept": {
			group(1, machine("a", detached(Reclaimed, 0), stopped, needed)), "a retained " + isStopped,
		},
		"and is given back once it runs": {
			group(1, machine("a", due, cause(terms.Spot), retained), replacement), "a returning attach",
		},
		"with consent it is terminated": {
			group(1, machine("a", due, cause(terms.Spot), retained, stopped)), "a retained terminate",
		},
		"a replacement that has data is not discarded": {
			group(2, machine("a", detached(Returning, time.Minute), func(m *Machine) {
				m.State, m.Progress.Desired = InService, 1
			}), machine("new", young, unready, needed)), "a",
		},
	} {
		if got := describe(Next([]Group{tc.group}, clock)); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestClosingMaintenanceLeavesARollAndReadsADateWithNoEvent(t *testing.T) {
	date := noon.AddDate(0, 0, 14)
	reboot := Announcement{"reboot", date, noon}
	roll := Due{Cause: terms.Roll, Since: noon, Consent: terms.Consent{Force: true}}
	if got := roll.Scheduled(reboot, noon).Closed(reboot); got != roll {
		t.Errorf("got %+v", got)
	}
	stored := Due{Cause: terms.Maintenance, Since: noon, By: date}
	if got := stored.Closed(reboot); got != (Due{}) {
		t.Errorf("its own event left %+v", got)
	}
	if got := stored.Closed(Announcement{"other", date.Add(time.Hour), noon}); !got.By.Equal(date) {
		t.Errorf("another event left %+v", got)
	}
}

func TestNoticeThatComesLateDoesNotMoveADateBack(t *testing.T) {
	first := Announcement{"reboot", noon.AddDate(0, 0, 14), noon}
	second := Announcement{"reboot", noon.AddDate(0, 0, 1), noon.Add(time.Minute)}
	if got := (Due{}).Scheduled(second, noon).Scheduled(first, noon); !got.By.Equal(second.Date) {
		t.Errorf("got %+v", got)
	}
}

func TestLongestRequestFitsItsTagAndIsReadBack(t *testing.T) {
	limit, _ := ParseLimit("100%")
	due := Due{
		Consent: terms.Consent{DeleteLocalVolumes: true, Force: true, EvictAfterTimeout: true, IgnoreWaits: true},
		Limits:  Limits{limit, limit}, Cause: terms.Maintenance, Since: noon,
	}
	for day := 9; day > 0; day-- {
		due = due.Scheduled(Announcement{fmt.Sprint(day), noon.AddDate(0, 0, day), noon}, noon)
	}
	tags := Record{Due: due}.Tags()
	got, err := Read(tags)
	if tag := tags[topology.DueTag]; err != nil || got.Due != due || len(tag) > maxTagValue ||
		!strings.Contains(tag, " by=2026-03-02T12:00:00Z ") {
		t.Errorf("%q read as %+v, %v", tag, got, err)
	}
}

func TestRetainedNodeOpensOnceItHasRebootedOrItsWindowHasPassed(t *testing.T) {
	record, longAgo := machine("a", dueBy(0), detached(Retained, time.Hour)).Record, noon.Add(-time.Hour)
	if !record.AwaitsMaintenance(longAgo, noon.Add(time.Hour)) ||
		record.AwaitsMaintenance(noon.Add(time.Minute), noon.Add(time.Hour)) ||
		record.AwaitsMaintenance(longAgo, noon.Add(maintenanceWindow)) {
		t.Error("want it closed only until either")
	}
}
