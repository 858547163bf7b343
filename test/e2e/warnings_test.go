package e2e

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func TestScheduledMaintenanceReplacesTheNodeAheadOfTime(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old, nodes := s.fill(2), s.watchNodes()
	s.replenish()
	s.startAll()

	s.Cloud.ScheduleMaintenance(old[0], time.Now().Add(14*24*time.Hour))

	s.must(s.AwaitGone(t.Context(), old[0]))
	s.expectSettledFleet(2)
	s.expectServing(old[1])
	s.expectSurgeOnly(nodes, 2, 1)
}

func TestAStreamOfRecommendationsStaysWithinTheSurgeLimit(t *testing.T) {
	s := newFleetScene(t, lab.Settings{Cluster: "replaceOnRebalance: true, maxSurge: 2"})
	old, nodes := s.fill(4), s.watchNodes()
	s.replenish()
	s.startAll()

	for _, instance := range append(old, old...) {
		s.Cloud.Recommend(instance)
		time.Sleep(300 * time.Millisecond)
	}

	s.must(s.AwaitGone(t.Context(), old...))
	s.expectSettledFleet(4)
	s.expectNoDip()
	s.expectSurgeOnly(nodes, 4, 2)
}

func TestARecommendationThatIsNotActedOnLeavesTheNodeSchedulable(t *testing.T) {
	t.Parallel()
	for reason, settings := range map[string]lab.Settings{
		"replaceOnRebalance is off":           {},
		"planned replacement is switched off": {Cluster: "replaceOnRebalance: true, maxSurge: 0"},
		"its group has Capacity Rebalancing":  {Cluster: "replaceOnRebalance: true"},
	} {
		t.Run(reason, func(t *testing.T) {
			s := newFleetScene(t, settings)
			s.Cloud.UpdateGroup(s.Name, func(g *cloud.Group) {
				g.CapacityRebalance = reason == "its group has Capacity Rebalancing"
			})
			instance := s.fill(1)[0]
			s.startFunctions()

			s.Cloud.Recommend(instance)

			s.awaitLog("msg=ignored.*" + reason)
			s.sweepTwice()
			s.expectSettledFleet(1)
			s.expectServing(instance)
		})
	}
}

func TestSpotOnAFullClusterHasNoOutageIfTheNewNodeJoinsInTime(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.fill(2)
	s.Replenish(t.Context(), s.Name, 5*time.Second)
	s.startFunctions()

	deadline := s.Cloud.Interrupt(old[0], 2*time.Minute)

	s.awaitIdle()
	s.Cloud.Skip(time.Until(deadline))
	s.must(s.AwaitGone(t.Context(), old[0]))
	s.expectSettledFleet(2)
	s.expectNoDip()
}

func TestSpotOnAFullClusterStopsPodsGracefullyIfNoNodeComes(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.fill(1)[0]
	s.startAll()

	deadline := s.Cloud.Interrupt(old, 25*time.Second)

	s.must(s.AwaitGone(t.Context(), old))
	s.replenish()
	// The pod has 5 s of grace.
	if stops := s.expectGraceful().Stops; len(stops) != 1 ||
		stops[0].At.Before(deadline.Add(-10*time.Second)) || stops[0].At.After(deadline.Add(-5*time.Second)) {
		t.Errorf("stops = %v, want one shortly before %v", stops, deadline)
	}
	s.expectSettledFleet(1)
}

func TestSpotDrainsWithNoDetachWhereThatIsWrongOrFails(t *testing.T) {
	t.Parallel()
	update := func(change func(*cloud.Group)) func(*scene) {
		return func(s *scene) { s.Cloud.UpdateGroup(s.Name, change) }
	}
	for name, arrange := range map[string]func(*scene){
		"Capacity Rebalancing": update(func(g *cloud.Group) { g.CapacityRebalance = true }),
		"a managed node group": update(func(g *cloud.Group) { g.Tags = map[string]string{"eks:nodegroup-name": "a"} }),
		"tagging fails":        func(s *scene) { s.Cloud.SetFailing("CreateTags", true) },
		"detaching fails":      func(s *scene) { s.Cloud.SetFailing("DetachInstances", true) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			old := s.populate(1, 1, lab.Workload{Name: "web", Budget: minAvailable(1)})[0]
			arrange(s)
			s.Cloud.Interrupt(old, 2*time.Minute)

			s.startFunctions()

			s.awaitIdle()
			s.expectNoDip()
			s.expectNeverDetached(old)
			if len(s.podsOn(old)) > 0 {
				t.Error("the node was not drained")
			}
		})
	}
}

func TestSpotDrainDoesNotWaitForTheDetach(t *testing.T) {
	s := newScene(t, lab.Settings{})
	old := s.populate(1, 1, lab.Workload{Name: "web", Budget: minAvailable(1)})[0]
	var released atomic.Bool
	s.Observe(func(call lab.Call) {
		// The answer is held back for half an invocation.
		for limit := time.Now().Add(topology.UrgentDrain().Work / 2); strings.Contains(call.What, "DetachInstances") &&
			time.Now().Before(limit); time.Sleep(100 * time.Millisecond) {
			released.CompareAndSwap(false, strings.Contains(s.log.String(), "msg=release"))
		}
	})
	s.Cloud.Interrupt(old, 2*time.Minute)

	s.startFunctions()

	s.awaitIdle()
	s.expectNoDip()
	if !released.Load() {
		t.Error("no pod was released while the detach hung")
	}
}

func TestADetachedInstanceIsStillOursAndIsCleanedUpIfItOnlyStops(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.fill(1)[0]
	s.startAll()
	s.roll("--wait=false").expectExit(0)
	s.await("the group to let go", func() bool { return s.Cloud.Instance(old).Tags["aws:autoscaling:groupName"] == "" })

	s.Cloud.Interrupt(old, 2*time.Minute)

	s.await("the pod to be released", func() bool { return len(s.released()) == 1 })
	s.Cloud.StopInstance(old)
	s.must(s.AwaitGone(t.Context(), old))
	if ended := s.Cloud.Instance(old); ended.Terminated.Sub(ended.DetachedAt) > 90*time.Second {
		t.Error("it was left for the reclaim to end")
	}
}
