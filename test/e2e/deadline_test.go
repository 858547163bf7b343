package e2e

import (
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// held is a workload that its budget never lets go, and that cannot be surged.
func held(grace time.Duration) lab.Workload {
	return lab.Workload{
		Name: "held", Budget: minAvailable(1), Adjust: recreate, Grace: grace, Shutdown: grace - time.Second,
	}
}

func TestActionWaitsForAPodThatIsStillStopping(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Shutdown: topology.UrgentDrain().Work + 5*time.Second})

	s.scaleIn(leaving...)

	s.expectNoDip()
}

func TestHeldPodIsStoppedGracefullyAtTheDeadline(t *testing.T) {
	const timeout, grace = 30 * time.Second, 8 * time.Second
	s := newScene(t, lab.Settings{DrainTimeout: timeout})
	leaving := s.populate(1, 1, held(grace), lab.Workload{Name: "web", Grace: grace})

	s.scaleIn(leaving...)

	expectHeldUntil(s, s.Cloud.Instance(leaving[0]).Actions[0].Began.Add(timeout-grace))
}

// expectHeldUntil checks that only the held pod was stopped ahead of its replacement, and no sooner than need be.
func expectHeldUntil(s *scene, due time.Time) {
	s.t.Helper()
	const margin = 5 * time.Second
	dips := s.expectGraceful().Dips
	if len(dips) != 1 || dips[0].Workload != "held" || dips[0].Began.Before(due.Add(-margin)) {
		s.t.Errorf("dips = %v, want one of held, at about %v", dips, due)
	}
}

func TestHookTakenUpAfterItsDeadlineStillGivesPodsTheirGrace(t *testing.T) {
	s := newScene(t, lab.Settings{DrainTimeout: time.Second})
	leaving := s.populate(1, 1, held(8*time.Second))

	s.Cloud.ScaleIn(leaving...)
	time.Sleep(2 * time.Second)
	s.startFunctions()

	s.awaitRetired(leaving...)
	s.expectGraceful()
}

func TestSpotNoticeDrainsWithinItsDeadline(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Budget: minAvailable(1)}, lab.Workload{Name: "api", Replicas: 4})

	deadline := s.Cloud.Interrupt(leaving[0], 2*time.Minute)
	s.startFunctions()
	s.awaitIdle()
	s.Cloud.Skip(time.Until(deadline))

	s.must(s.AwaitGone(t.Context(), leaving...))
	if peak := s.expectNoDip().Peak["api"]; peak != 8 {
		t.Errorf("api had at most %d pods at once, want 8, for spot lifts maxSurge", peak)
	}
}

func TestHeldPodGetsItsGraceBeforeASpotReclaim(t *testing.T) {
	t.Parallel()
	for name, hooked := range map[string]bool{"alone": false, "after a hook with a later deadline": true} {
		t.Run(name, func(t *testing.T) {
			const grace = 8 * time.Second
			s := newScene(t, lab.Settings{})
			leaving := s.populate(1, 1, held(grace))
			s.startFunctions()
			if hooked {
				s.Cloud.ScaleIn(leaving...)
				s.awaitLog("could not evict")
			}

			deadline := s.Cloud.Interrupt(leaving[0], 35*time.Second)

			s.must(s.AwaitGone(t.Context(), leaving...))
			expectHeldUntil(s, deadline.Add(-grace))
			s.awaitIdle()
		})
	}
}
