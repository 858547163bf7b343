package e2e

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// joinIn has the nodes that register from now on be in a zone.
func (s *scene) joinIn(zone string) {
	s.AdjustNodes(func(node *corev1.Node, _ string) { node.Labels[corev1.LabelTopologyZone] = zone })
}

// populateZone starts nodes in zone a, and a StatefulSet whose disk is there.
func (s *scene) populateZone(nodes int, shutdown time.Duration) (instances []string) {
	s.t.Helper()
	s.joinIn("a")
	instances = s.launch(s.Name, nodes)
	disk := s.addVolume(`"csi": {"driver": "disk.example.com", "volumeHandle": "data"}`, corev1.LabelTopologyZone, "a")
	s.addStatefulSet(lab.Workload{Name: "search", Shutdown: shutdown, Adjust: disk})
	s.populate(0, 0)
	return instances
}

const strandedByZone = "/search-0: its volume's node affinity leaves it no other node: add a node that can run it"

func TestRollIsHeldUpUntilADisksZoneHasAnotherNode(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{Top: pagerSetting})
	pager, old := s.addInbox("lifeboat/receiver"), s.populateZone(1, time.Second)
	s.joinIn("b")
	s.replenish()
	s.startAll()

	roll := s.roll("--force", "--evict-after-timeout")

	s.expectHeldUp(old[0], pager, strandedByZone)
	s.expectServing(old[0])
	s.dryRun(old).says(1, "/search-0 +evict .*but its volume's node affinity leaves its replacement no place").
		says(1, "these pods will not fit")

	s.joinIn("a")
	s.launch(s.Name, 1)
	roll.expectExit(0, "1 replaced")
	s.expectGraceful()
}

func TestTwoNodesDoNotEachCountOnTheOther(t *testing.T) {
	s := newFleetScene(t, lab.Settings{Cluster: "maxSurge: 2"})
	old := s.populateZone(2, time.Second)
	s.joinIn("b")
	s.replenish()
	s.roll("--wait=false").expectExit(0)
	// Both drains could begin in the same sweep.
	s.must(s.sweep())
	s.await("both replacements", func() bool {
		running := s.Cloud.Running(s.Name)
		return len(running) == 4 && s.isOpen(running[2]) && s.isOpen(running[3])
	})
	time.Sleep(time.Second)

	s.startAll()

	s.expectOneKeptForTheDisk(old)
}

func TestNodeIsKeptForAPodThatAnotherDrainHasStopped(t *testing.T) {
	s := newFleetScene(t, lab.Settings{Cluster: "maxSurge: 2"})
	old := s.populateZone(2, 15*time.Second)
	if len(s.podsOn(old[0])) == 0 {
		slices.Reverse(old)
	}
	s.joinIn("b")
	s.replenish()
	s.startAll()
	s.onAWS("roll", "--wait=false", "--instance", old[0]).expectExit(0)
	s.await("the pod to be stopped", func() bool { return s.podsOn(old[0])[0].DeletionTimestamp != nil })

	s.onAWS("roll", "--wait=false", "--instance", old[1]).expectExit(0)

	s.expectOneKeptForTheDisk(old)
}

func (s *scene) expectOneKeptForTheDisk(old []string) {
	s.t.Helper()
	s.await("one to go, and the other to be held up", func() bool {
		hasEnded := func(id string) bool { return !s.Cloud.Instance(id).Terminated.IsZero() }
		left := slices.DeleteFunc(slices.Clone(old), hasEnded)
		return len(left) == 1 && strings.Contains(s.Cloud.Instance(left[0]).Tags["lifeboat:held-up"], strandedByZone)
	})
	if strings.Contains(s.log.String(), "msg=stalled") || len(s.expectGraceful().Stops) > 1 {
		s.t.Error("the pod was evicted with nowhere to go")
	}
}

func TestNodeThatComesOnlyAfterwardsCountsAsACopyOfTheOld(t *testing.T) {
	s := newFleetScene(t, lab.Settings{Cluster: "maxSurge: 0, maxUnavailable: 1"})
	s.populateZone(1, time.Second)
	s.replenish()
	s.startAll()

	s.roll().expectExit(0, "1 replaced")

	s.expectGraceful()
}

func TestNewNodeCountsOnlyOnceItsStartUpTaintHasGone(t *testing.T) {
	t.Parallel()
	const taint = "node.cilium.io/agent-not-ready"
	for name, tc := range map[string]struct {
		limits   string
		replaced int
	}{"in a surge": {"maxSurge: 1", 0}, "in place": {"maxSurge: 0, maxUnavailable: 1", 1}} {
		t.Run(name, func(t *testing.T) {
			s := newFleetScene(t, lab.Settings{Cluster: tc.limits, Top: "readyTimeout: 15s"})
			old := s.launch(s.Name, 2)
			s.addStatefulSet(lab.Workload{Name: "db", Replicas: 2})
			s.populate(0, 0)
			s.AdjustNodes(func(node *corev1.Node, _ string) {
				node.Spec.Taints = []corev1.Taint{{Key: taint, Effect: corev1.TaintEffectNoSchedule}}
			})
			s.replenish()
			s.startAll()

			roll := s.roll()

			roll.awaitOutput("still has the taint " + taint + ", which pod " + s.Name + "/db-")
			gone := slices.DeleteFunc(old, func(id string) bool { return s.Cloud.Instance(id).Terminated.IsZero() })
			if s.expectGraceful(); len(gone) != tc.replaced {
				t.Errorf("%v are gone, want %d", gone, tc.replaced)
			}
			s.joinIn("a")
			s.kubectl("taint", "node", lab.NodeName(s.Cloud.Running(s.Name)[2-tc.replaced]), taint+"-")
			roll.expectExit(0, "2 replaced")
			s.expectGraceful()
		})
	}
}

func TestCordonedNodeHoldsUpNoRoll(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	cordoned := s.launch(s.Name, 2)
	s.must(s.Cordon(t.Context(), cordoned...))
	old := s.fill(1)[0]
	s.replenish()
	s.startAll()

	s.onAWS("roll", "--instance", old, "--instance", cordoned[0]).expectExit(0, "2 replaced")

	s.expectNoDip()
	if s.expectRunning(cordoned[1]); !s.node(cordoned[1]).Spec.Unschedulable {
		t.Error("the operator's cordon is gone")
	}
}

func TestWorkloadThatDoesNotComeBackKeepsItsMachine(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{SurgeTimeout: 5 * time.Second, Top: "readyTimeout: 10s, " + pagerSetting})
	pager, old := s.addInbox("lifeboat/receiver"), s.launch(s.Name, 1)[0]
	s.addStatefulSet(lab.Workload{Name: "db", Adjust: gated})
	s.openGates("db")
	s.populate(0, 0)
	s.replenish()
	// The job that evicts the pod is lost, with all that it knew.
	var crash sync.Once
	s.Observe(func(call lab.Call) {
		if strings.Contains(call.What, "/eviction") {
			crash.Do(s.Kill)
		}
	})
	s.startAll()

	roll := s.roll()

	reason := "StatefulSet " + s.Name + "/db lacks 1 of its Ready pods: pod " + s.Name + "/db-0: it is not Ready"
	roll.awaitOutput("held up: its drain was given up, and will be tried again: " + reason)
	s.await("the node to be reopened", func() bool { return !s.node(old).Spec.Unschedulable })
	// The node is empty by now, so a second drain would find nothing to wait for.
	roll.awaitOutput("held up: " + reason)
	s.expectHeldUp(old, pager, reason)
	s.expectRunning(old)

	s.openGates("db")
	roll.expectExit(0, "1 replaced")
}

func TestPodThatNeedsItsNodeForAnUnknownCauseIsEvictedOnlyOnce(t *testing.T) {
	s := newFleetScene(t, lab.Settings{SurgeTimeout: 5 * time.Second, Top: "readyTimeout: 10s"})
	old := s.launch(s.Name, 1)[0]
	s.addDevices(old)
	s.create(`{"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": {"name": "gpu"},
  "spec": {"spec": {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": %q}}]}}}}`, s.Name)
	s.addStatefulSet(lab.Workload{Name: "model", Adjust: func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
	}})
	s.populate(0, 0)
	s.replenish()
	s.startAll()

	roll := s.roll()

	s.awaitEvent(lab.NodeName(old), "DrainIncomplete",
		"/model-0: it has no node, for a cause that lifeboat cannot see: 0/")
	roll.awaitOutput("/model-0: it has come back to this node")
	s.sweepTwice()
	if s.expectRunning(old); len(s.expectGraceful().Stops) != 1 {
		t.Errorf("stops: %v, want one", s.report().Stops)
	}
}

func TestScaleInWarnsOfALocalVolumeAndRecordsItsLoss(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{Top: pagerSetting})
	pager, leaving := s.addInbox("lifeboat/receiver"), s.populateWithDatabase()
	volume := "local volume " + s.Name + " of pod " + s.Name + "/pg-0"

	await := byHook(s, leaving)

	// The Deployment has no room yet, so the drain is under way.
	s.awaitEvent(lab.NodeName(leaving), "LosingLocalVolume", volume)
	s.awaitLog(`level=WARN msg="a local volume will be lost".*` + volume)
	s.expectRunning(leaving)
	s.launch(s.Name, 1)
	await()
	s.awaitIdle()
	s.onAWS("history").expectExit(0, "; lost "+volume)
	s.onAWS("history", "-o=json").expectExit(0, `"lostVolumes"`, `"claim": "data"`)
	s.sweepOnce()
	s.awaitMessage(pager, "; lost "+volume)
}
