package e2e

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func TestRollOfAFullClusterHasNoDipAndKeepsItsLimits(t *testing.T) {
	s := newFleetScene(t, lab.Settings{Cluster: "maxSurge: 25%"})
	old, nodes := s.fill(10), s.watchNodes()
	s.replenish()
	s.startAll()

	s.roll().expectExit(0, "surging", "draining", "(10 of 10 done)", "Done: 10 replaced")

	s.must(s.AwaitGone(t.Context(), old...))
	s.expectSettledFleet(10)
	s.expectNoDip()
	s.expectSurgeOnly(nodes, 10, 3)
	if strings.Contains(s.log.String(), "called off") {
		t.Error("a finished replacement was logged as called off")
	}
}

func TestRollKilledAfterEachOfItsWritesEndsTheSame(t *testing.T) {
	s := newFleetScene(t, lab.Settings{Cluster: "maxSurge: 25%"})
	old, nodes := s.fill(10), s.watchNodes()
	s.replenish()
	s.roll("--wait=false").expectExit(0, "10 will be replaced")
	var written sync.Map
	s.Observe(func(call lab.Call) {
		// Tags of reservations are no part of a roll.
		if !call.Writes || strings.Contains(call.What, "reserved-") && !strings.Contains(call.What, "needs-") {
			return
		}
		if _, repeated := written.LoadOrStore(call.What, true); !repeated {
			s.Kill()
		}
	})

	s.startAll()

	// Each of over a hundred kills costs a sweep's rest or more.
	patient, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	s.must(s.AwaitGone(patient, old...))
	s.expectSettledFleet(10)
	s.must(s.AwaitWhole(t.Context()))
	if report := s.report(); len(report.Dips)+len(report.Killed) > 0 {
		t.Errorf("dips: %v, killed: %v", report.Dips, report.Killed)
	}
	s.expectSurgeOnly(nodes, 10, 3)
	var kills []string
	for what := range written.Range {
		kills = append(kills, what.(string))
	}
	t.Logf("killed %d times", len(kills))
	for _, kind := range []string{
		"Value=surging", "DetachInstances", "Value=draining", "SendMessageBatch", "unschedulable",
		"lifeboat/released", "/eviction", "TerminateInstances",
	} {
		if !slices.ContainsFunc(kills, func(what string) bool { return strings.Contains(what, kind) }) {
			t.Errorf("it was never killed after a write like %s", kind)
		}
	}
}

func TestRollWithNoSurgeDrainsInPlaceWithinMaxUnavailable(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		settings    lab.Settings
		label       string
		unavailable int
	}{
		"by its own limits": {
			lab.Settings{Cluster: "maxSurge: 3", Group: "maxSurge: 0, maxUnavailable: 50%"}, "worker", 2,
		},
		"as a listed control plane": {
			lab.Settings{Cluster: "maxSurge: 3, maxUnavailable: 3", Group: "controlPlane: true"}, "worker", 1,
		},
		"as a control plane, by label": {lab.Settings{Cluster: "maxSurge: 3, maxUnavailable: 3"}, "control-plane", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, size := newFleetScene(t, tc.settings), 2*tc.unavailable
			old, nodes := s.populate(size, 0, lab.Workload{Name: "web", Replicas: 2, Budget: maxUnavailable(0)}), s.watchNodes()
			for _, instance := range old {
				s.patchNode(instance, `{"metadata": {"labels": {"node-role.kubernetes.io/`+tc.label+`": ""}}}`)
			}
			s.replenish()
			s.startAll()

			s.roll().expectExit(0)

			s.expectSettledFleet(size)
			s.expectNoDip()
			s.expectNeverDetached(old...)
			if seen := nodes.Report(); seen.FewestOpen != size-tc.unavailable {
				t.Errorf("the nodes were %+v, want %d unavailable at most", seen, tc.unavailable)
			}
		})
	}
}

func TestRollOfOutdatedInstancesCanBePlannedLeftAndPickedUp(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.fill(2)
	s.Cloud.ReviseTemplate()
	current := s.launch(s.Name, 1)[0]
	s.replenish()
	s.startAll()

	var plan struct {
		Group     string `json:"group"`
		DryRun    bool   `json:"dryRun"`
		Instances []struct{ ID, Cause, State string }
	}
	dry := s.roll("--outdated", "--dry-run", "--config", s.ConfigFile(), "-o", "json").expectExit(0,
		"2 would be replaced", "1 may be surged and 0 unavailable")
	s.must(json.Unmarshal([]byte(dry.stdout.String()), &plan))
	for _, entry := range plan.Instances {
		if !slices.Contains(old, entry.ID) || entry.Cause != "outdated" ||
			entry.State != "waiting" || len(s.recordOf(entry.ID)) > 0 {
			t.Errorf("the dry run has %+v, with the tags %v", entry, s.recordOf(entry.ID))
		}
	}
	if len(plan.Instances) != 2 || !plan.DryRun || plan.Group != s.Name {
		t.Errorf("plan = %+v", plan)
	}
	left := s.roll("--outdated")
	left.awaitOutput("draining")
	s.must(left.Process.Signal(syscall.SIGINT))
	left.expectExit(1, "that goes on, and --resume follows it again")
	// Without --outdated a new roll would take every instance.
	s.roll().expectExit(0, "Picking up")

	s.must(s.AwaitGone(t.Context(), old...))
	if fleet := s.expectSettledFleet(3); !slices.Contains(fleet, current) {
		t.Errorf("%s was up to date, and is gone", current)
	}
	s.expectNoDip()
	s.roll("--resume").expectExit(0, "No replacement is under way")
	s.roll("--outdated").expectExit(0, "No instance needs to be replaced")
}

func TestWithNoReplacementTheOldNodeServesUntilTheRollIsCancelled(t *testing.T) {
	t.Parallel()
	for reason, arrange := range map[string]func(*scene){
		"the group has launched none": func(*scene) {},
		// An instance that passes EC2's checks is no capacity until it is a node.
		"has no node that is Ready": func(s *scene) { s.Replenish(s.t.Context(), s.Name, time.Hour) },
	} {
		t.Run(reason, func(t *testing.T) {
			s := newFleetScene(t, lab.Settings{Top: "readyTimeout: 3s"})
			old := s.fill(2)
			arrange(s)
			s.startAll()

			roll := s.roll()

			roll.awaitOutput(reason)
			stuck := old[slices.IndexFunc(old, func(id string) bool { return !s.Cloud.Instance(id).DetachedAt.IsZero() })]
			s.awaitEvent(lab.NodeName(stuck), "ReplacementHeldUp", reason)
			s.awaitLog(`level=WARN msg="held up".*` + stuck)
			s.expectServing(stuck)

			if cancel := s.roll("--cancel").expectExit(0, "0 replaced, 2 kept"); strings.Contains(cancel.output(), "capacity") {
				t.Error("it spoke of a capacity that has not changed")
			}

			roll.expectExit(1, "the roll was cancelled")
			if fleet := s.expectSettledFleet(2); !slices.Equal(fleet, old) {
				t.Errorf("the fleet is %v, want %v", fleet, old)
			}
			s.expectServing(stuck)
		})
	}
}

// rollUntilReleased leaves a roll in mid-drain, with a pod whose replacement cannot start.
func (s *scene) rollUntilReleased() string {
	s.t.Helper()
	old := s.populatePoolOfOne()
	s.replenish()
	s.startAll()
	s.roll("--wait=false").expectExit(0)
	s.await("the pod to be released", func() bool { return len(s.released()) == 1 })
	return old
}

func TestRollCancelledInMidDrainGivesThePodsBack(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.rollUntilReleased()
	s.await("its wait to be recorded", func() bool { return slices.Contains(s.recordOf(old), "lifeboat:waiting-for") })

	s.roll("--cancel", "--dry-run").expectExit(0, "Its desired capacity of 1 rises by one for each")
	s.roll("--cancel").expectExit(0, "1 kept", "is left with a desired capacity of 2, up from 1")

	// The replacement is a node by now, and may hold pods.
	s.expectSettledFleet(2)
	s.expectServing(old)
}

func TestRollKeepsANodeWhosePodsCannotMoveUntilItIsAllowedTo(t *testing.T) {
	t.Parallel()
	t.Run("a pod with no controller", func(t *testing.T) {
		s := newFleetScene(t, lab.Settings{})
		old := s.fill(1)[0]
		s.addBarePod(lab.Workload{Name: "bare"})
		s.must(s.AwaitWhole(t.Context()))
		s.replenish()
		s.startAll()

		s.roll().awaitOutput("/bare: no controller would replace it: pass --force")
		s.expectNeverDetached(old)
		s.expectServing(old)

		s.roll("--force").expectExit(0, "1 replaced")
		s.expectNoDip()
	})
	t.Run("a pod that fits no new node", func(t *testing.T) {
		s := newFleetScene(t, lab.Settings{SurgeTimeout: 20 * time.Second})
		old := s.populatePoolOfOne()
		s.replenish()
		s.startAll()

		roll := s.roll()
		roll.awaitOutput("waiting for pod")
		roll.awaitOutput("stalled (0 of 1 done), held up: its drain was given up")
		s.await("its wait to be forgotten", func() bool { return !slices.Contains(s.recordOf(old), "lifeboat:waiting-for") })
		if dips := s.report().Dips; len(dips) > 0 || !s.Cloud.Instance(old).Terminated.IsZero() {
			t.Errorf("dips: %v, or the instance is gone", dips)
		}

		s.roll("--evict-after-timeout").expectExit(0, "1 replaced")
		if killed := s.report().Killed; len(killed) > 0 {
			t.Errorf("killed: %v", killed)
		}
	})
}

// populatePoolOfOne starts a node with a pod that no other node can run.
func (s *scene) populatePoolOfOne() (instance string) {
	s.t.Helper()
	instance = s.launch(s.Name, 1)[0]
	s.patchNode(instance, `{"metadata": {"labels": {"pool": "special"}}}`)
	s.populate(0, 0, lab.Workload{Name: "web", Adjust: func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.NodeSelector["pool"] = "special"
	}})
	return instance
}

func TestRollNeverDetachesALoadBalancersLastTarget(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.fill(1)[0]
	s.Cloud.AttachTargetGroup(s.Name, "arn:target")
	s.replenish()
	s.startAll()

	roll := s.roll()

	roll.awaitOutput("load balancers with no target")
	s.expectNeverDetached(old)
	s.launch(s.Name, 1)
	roll.expectExit(0, "1 replaced")
	s.expectNoDip()
}

func TestRollRefusesWhatItShouldNotTouch(t *testing.T) {
	s := newFleetScene(t, lab.Settings{Group: "maxSurge: 0"})
	s.Cloud.AddGroup(cloud.Group{Name: "strangers"})
	s.Cloud.AddGroup(cloud.Group{
		Name: "managed", Tags: map[string]string{"lifeboat:managed": "true", "eks:nodegroup-name": "a"},
	})
	instances := []string{s.Cloud.Launch(s.Name), s.Cloud.Launch("strangers"), s.Cloud.Launch("managed")}

	s.rollGroup("strangers").expectExit(1, "it was not given to lifeboat")
	s.rollGroup("strangers", "--config", s.ConfigFile()).expectExit(1, "it is not in the configuration")
	s.rollGroup("managed").expectExit(1, "EKS managed node group")
	s.rollGroup("site-*").expectExit(1, `there is no Auto Scaling group "site-*"`)
	s.rollGroup("absent", "--cancel").expectExit(1, "there is no Auto Scaling group")
	s.roll("--config", s.ConfigFile()).expectExit(1, "maxSurge and maxUnavailable are both 0")

	for _, instance := range instances {
		if tags := s.recordOf(instance); len(tags) > 0 {
			t.Errorf("%s has %v", instance, tags)
		}
	}
}
