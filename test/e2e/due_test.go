package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func TestRollMovesEachPodOnceWhereTheNewNodesHaveRoom(t *testing.T) {
	s := newFleetScene(t, lab.Settings{Cluster: "maxSurge: 25%"})
	workloads := []lab.Workload{
		{Name: "web", Replicas: 10, Startup: time.Second, Budget: maxUnavailable(1)},
		{Name: "api", Replicas: 6, Startup: time.Second, Budget: maxUnavailable(0)},
	}
	for i := range 21 {
		workloads = append(workloads, lab.Workload{Name: fmt.Sprint("single", i), Startup: time.Second})
	}
	// The fleet has grown, so the scheduler likes its younger nodes as much as new ones.
	old := s.populate(6, 4, workloads...)
	s.addStatefulSet(lab.Workload{Name: "kafka", Replicas: 3, Startup: time.Second})
	s.populate(0, 0)
	pods := len(s.pods())
	s.replenish()
	s.startAll()

	s.roll().expectExit(0, "Done: 10 replaced")

	s.must(s.AwaitGone(t.Context(), old...))
	s.expectSettledFleet(10)
	moves := len(s.expectGraceful().Stops)
	t.Logf("%d moves for %d pods", moves, pods)
	if moves < pods || 10*moves > 11*pods {
		t.Errorf("%d moves for %d pods, want at most 1.1 for each", moves, pods)
	}
}

func TestRollOfOneInstanceSaysWhichPodItWaitsFor(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.populatePoolOfOne()
	other := s.launch(s.Name, 1)[0]
	s.startAll()

	roll := s.onAWS("roll", "--instance", old)

	roll.awaitOutput("surging (0 of 1 done), waiting for a Ready node in its place")
	s.replenish()
	roll.awaitOutput("draining (0 of 1 done), waiting for pod " + s.Name + "/web-")
	roll.awaitOutput("(Deployment web: 0 of 1 available): a replacement has no node to run on")
	if tags := s.recordOf(other); len(tags) > 0 || !s.isOpen(other) {
		t.Errorf("%s was not named, and has the tags %v or a mark", other, tags)
	}
	s.patchNode(other, `{"metadata": {"labels": {"pool": "special"}}}`)
	roll.expectExit(0, "1 replaced")
	s.expectNoDip()
}

func TestRollTakesSeveralGroupsAndLimitsOfItsOwn(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	second := s.addTaggedGroup()
	s.AddHook(second)
	first := s.fill(3)
	old := append(s.launch(second, 1), first...)
	s.replenish()
	s.Replenish(t.Context(), second, joinDelay)
	s.startAll()

	s.roll(second, "--max-surge=100%").expectExit(0, "Done: 4 replaced")

	s.must(s.AwaitGone(t.Context(), old...))
	s.expectSettledFleet(3)
	s.expectNoDip()
	if peak := s.Cloud.Group(s.Name).Peak; peak != 6 {
		t.Errorf("the group had %d instances at most, want all three surged at once", peak)
	}
}

func TestDrainAndUndoTakeInstanceIDsAndVerbosity(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Startup: time.Second})
	s.lifeboat("drain", leaving[0], "i-00000000000000000").expectExit(1, "has none of instance i-00000000000000000")
	s.expectUntouched(leaving[0])

	drain := s.lifeboat("drain", leaving[0], "-v=6", "-o=json")
	drain.instances = leaving
	if drain.expectDrained("/eviction"); drain.report().Nodes[0].Name != lab.NodeName(leaving[0]) {
		t.Errorf("the report is %+v", drain.report())
	}
	s.expectNoDip()

	s.patchNode(leaving[0], `{"metadata": {"labels": {"lifeboat/due": "true"}}}`)
	if undo := s.lifeboat("undo", "instance/"+leaving[0]).expectExit(0); strings.Contains(undo.output(), "/api/v1") {
		t.Error("requests were logged without -v")
	}
	if !s.isOpen(leaving[0]) {
		t.Error("the node is closed, or marked")
	}
}
