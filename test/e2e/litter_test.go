package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

const longAgo = "2026-01-01T00:00:00Z"

func TestHookWhoseEventWasLostIsDrainedAndCompleted(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	s.Cloud.AddGroup(cloud.Group{Name: "strangers"})
	s.AddHook("strangers")
	leaving := append(s.launch(s.Name, 2), s.launch(s.addTaggedGroup(), 1)...)
	s.populate(0, 1, lab.Workload{Name: "web", Replicas: 3, Budget: maxUnavailable(0)})
	stranger := s.Cloud.Launch("strangers")
	s.Cloud.RouteEvents("")

	s.Cloud.ScaleIn(append(leaving, stranger)...)
	s.startAll()

	s.awaitRetired(leaving...)
	placed := s.expectNoDip().Placed
	action := s.Cloud.Instance(stranger).Actions[0]
	if action.Result != "" || len(action.Heartbeats) > 0 || len(placed) != 1 {
		t.Errorf("the stranger's action is %+v, and new pods went to %v", action, placed)
	}
}

func TestSweepsLeaveADrainThatIsUnderWayAsItIs(t *testing.T) {
	const timeout, grace = 25 * time.Second, 8 * time.Second
	s := newFleetScene(t, lab.Settings{DrainTimeout: timeout})
	leaving := s.populate(1, 1, held(grace))
	s.startAll()

	s.Cloud.ScaleIn(leaving...)
	s.awaitLog("could not evict")
	// From here on only the group's word keeps the node closed.
	s.patchNode(leaving[0], `{"metadata": {"annotations": {"lifeboat/held-until": "`+longAgo+`"}}}`)

	s.awaitRetired(leaving...)
	action := s.Cloud.Instance(leaving[0]).Actions[0]
	expectHeldUntil(s, action.Began.Add(timeout-grace))
	if len(action.Heartbeats) > 2 || strings.Contains(s.log.String(), "cleared up") {
		t.Errorf("%d heartbeats, want 2 at most, and no clearing up", len(action.Heartbeats))
	}
}

func TestSweepReopensANodeWhoseMachineDidNotGo(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	// Under Capacity Rebalancing nothing is detached, so only the notice speaks of the instance's end.
	s.Cloud.UpdateGroup(s.Name, func(g *cloud.Group) { g.CapacityRebalance = true })
	instance := s.fill(1)[0]
	_, err := s.handlers(topology.Dispatch()).Dispatch(t.Context(),
		s.restamped("spot-interruption.json", instance, time.Now()))
	s.must(err)
	_, err = s.handlers(topology.UrgentDrain()).Drain(t.Context(),
		events.SQSEvent{Records: []events.SQSMessage{{Body: s.Cloud.Queue(s.Jobs.URL).Bodies[0]}}})
	s.must(err)

	s.must(s.sweep())
	if s.isOpen(instance) || len(s.released()) != 1 {
		t.Fatal("a fresh notice did not keep the node closed, and its pod released")
	}
	s.patchNode(instance, `{"metadata": {"annotations": {"lifeboat/held-until": "`+longAgo+`"}}}`)
	s.must(s.sweep())

	s.expectServing(instance)
}

func TestSweepReopensANodeOnlyOnceItIsBackFromTheWarmPool(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	instance := s.populate(1, 1, lab.Workload{Name: "web", Adjust: annotated("lifeboat/wait", "true")})[0]
	s.Cloud.Park(instance)
	s.startFunctions()
	s.awaitLog("msg=hold")
	s.patchNode(instance, `{"metadata": {"annotations": {"lifeboat/held-until": "`+longAgo+`"}}}`)

	s.must(s.sweep())
	if strings.Contains(s.log.String(), "cleared up") {
		t.Fatal("the node was reopened in mid-drain")
	}
	s.kubectl("-n", s.Name, "annotate", "pods", "--all", "lifeboat/wait-")
	s.awaitContinued(instance)
	s.awaitIdle()
	s.patchNode(instance, `{"metadata": {"annotations": {"lifeboat/held-until": "`+longAgo+`"}}}`)
	s.Cloud.Unpark(instance)

	s.must(s.sweep())

	s.expectOpen(instance)
	s.expectNoDip()
}

func TestSweepSettlesAKilledDrainAndKeepsTheOperatorsCordon(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	instance := s.fill(1)[0]
	drain := s.drain([]string{instance})
	s.await("the pod to be released", func() bool { return len(s.released()) == 1 })
	s.must(s.sweep())
	if len(s.released()) != 1 {
		t.Fatal("a running drain was interfered with")
	}
	s.must(drain.Process.Kill())
	drain.expectExit(-1)
	s.patchNode(instance, `{"metadata": {"annotations": {"lifeboat/lease-ends": "`+longAgo+`"}}}`)

	s.sweepTwice()

	s.expectOnlyCordon(instance)
	s.expectNoDip()
}

func TestSweepFinishesWithASpotInstanceThatOutlivedItsNotice(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.fill(1)[0]
	s.tag(old, "lifeboat:detached-from", s.Name)
	s.tag(old, "lifeboat:replacing",
		fmt.Sprintf("reclaimed admitted=%[1]s since=%[1]s", time.Now().UTC().Format(time.RFC3339)))
	s.replenish()
	s.startAll()
	// It was killed between tagging and detaching.
	s.await("the instance to be detached", func() bool { return s.Cloud.Instance(old).LifecycleState == "Detached" })

	s.tag(old, "lifeboat:replacing", fmt.Sprintf("reclaimed admitted=%[1]s since=%[1]s", longAgo))

	s.must(s.AwaitGone(t.Context(), old))
	s.expectSettledFleet(1)
	s.expectNoDip()
}

func TestSweepDoesNothingOnTagsThatItCannotTrust(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	s.Cloud.AddGroup(cloud.Group{Name: "strangers"})
	ours, stranger := s.fill(1)[0], s.launch("strangers", 1)[0]
	s.tag(ours, "lifeboat:due", "roll since="+longAgo+" zone=a")
	s.tag(stranger, "lifeboat:due", "roll since="+longAgo)

	s.sweepTwice()

	s.expectNeverDetached(ours, stranger)
	s.expectUntouched(stranger)
	s.awaitEvent(lab.NodeName(ours), "ReplacementHeldUp", "which this lifeboat cannot read")
	s.awaitLog(`held up" instance=` + stranger)
	s.roll().expectExit(1, "which this lifeboat cannot read")
	s.roll("--cancel").expectExit(0, "1 kept")
	s.expectSettledFleet(1)
}

func TestOnlyATerminatedInstancesNodeIsPutOutOfService(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	s.must(s.Isolate())
	s.KeepNodes()
	s.Cloud.AddGroup(cloud.Group{Name: "strangers"})
	ours, stranger := s.launch(s.Name, 3), s.launch("strangers", 1)[0]
	s.Cloud.ScaleIn(ours[0], stranger)
	s.Cloud.StopInstance(ours[1])
	s.Cloud.Conceal(ours[2], time.Hour)

	s.must(s.sweep())

	for i, instance := range append(ours, stranger) {
		tainted := slices.ContainsFunc(s.node(instance).Spec.Taints, func(taint corev1.Taint) bool {
			return taint.ToString() == "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
		})
		if tainted != (i == 0) {
			t.Errorf("node %d: out of service is %v", i, tainted)
		}
	}
}

func TestIdleSweepCostsTheSameFewCallsAtAnySize(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	handlers := s.handlers(topology.Sweep())
	var calls, writes atomic.Int32
	s.Observe(func(call lab.Call) {
		if calls.Add(1); call.Writes {
			writes.Add(1)
		}
	})
	s.Cloud.UpdateGroup(s.Name, func(g *cloud.Group) { g.Tags = map[string]string{"lifeboat:managed": "true"} })
	for _, more := range []int{1, 30} {
		s.launch(s.Name, more)
		s.must(handlers.Sweep(t.Context()))
		calls.Store(0)
		writes.Store(0)

		s.must(handlers.Sweep(t.Context()))

		if calls.Load() != 7 || writes.Load() != 0 {
			t.Errorf("with %d more nodes: %d calls and %d writes, want 7 and none", more, calls.Load(), writes.Load())
		}
	}
}
