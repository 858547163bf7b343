package roll

import (
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

func given(n int) Limit { return Limit{config.Amount{Value: n}, true} }

func TestRollsLimitsTakeThePlaceOfItsGroups(t *testing.T) {
	controlPlane := limits(0, 1)
	controlPlane.ControlPlane = true
	for name, c := range map[string]struct {
		own, want config.Limits
		given     Limits
	}{
		"none":                {limits(1, 2), limits(1, 2), Limits{}},
		"one of them":         {limits(1, 2), limits(5, 2), Limits{MaxSurge: given(5)}},
		"no surge":            {limits(1, 0), limits(0, 1), Limits{MaxSurge: given(0)}},
		"none unavailable":    {limits(0, 2), limits(1, 0), Limits{MaxUnavailable: given(0)}},
		"a group that is off": {limits(0, 0), limits(0, 0), Limits{MaxSurge: given(5)}},
		"a control plane":     {controlPlane, controlPlane, Limits{given(0), given(5)}},
	} {
		if got := c.given.Over(c.own); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestLatestRequestSetsTheLimits(t *testing.T) {
	asks := func(surge int, ago time.Duration) trait {
		return func(m *Machine) {
			m.Due = Due{Cause: terms.Roll, Since: noon.Add(-ago), Limits: Limits{MaxSurge: given(surge)}}
		}
	}
	g := group(4, machine("a", asks(4, time.Hour)), machine("b", asks(2, time.Minute)),
		machine("c", due), machine("d", due))

	if steps := Next([]Group{g}, clock)[0].Steps; len(steps) != 2 || steps[0].Act != Detach || steps[1].Act != Detach {
		t.Errorf("got %+v, want two detached", steps)
	}
}

func TestRollsLimitsAreStoredInItsTag(t *testing.T) {
	const stored = "roll since=2026-03-01T12:00:00Z max-surge=25% max-unavailable=0"
	quarter := Limit{config.Amount{Value: 25, Percent: true}, true}
	want := Record{Due: Due{Cause: terms.Roll, Since: noon, Limits: Limits{quarter, given(0)}}, WaitingFor: "pod a/b"}

	got, err := Read(map[string]string{"lifeboat:due": stored, "lifeboat:waiting-for": "pod a/b"})
	if got != want || err != nil || want.Tags()["lifeboat:due"] != stored {
		t.Errorf("read %+v, %v, and wrote %q", got, err, want.Tags())
	}
}
