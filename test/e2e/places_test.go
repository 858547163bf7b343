package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func onHostPort(spec *appsv1.DeploymentSpec) {
	spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
}

// The surge timeout would outlast these tests.
func TestRouterOnTheHostPortOfEveryNodeIsEvictedWithinItsBudget(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		nodes := s.populate(2, 0, lab.Workload{Name: "web", Replicas: 2, Budget: maxUnavailable(1), Adjust: onHostPort})
		s.expectForeseen(nodes[:1], 1, "evict", "its host port leaves its replacement no place")
		if _, summary := s.audited(); !strings.HasPrefix(summary["web"], "dips host-port") {
			s.t.Errorf("the audit says %v", summary)
		}

		drive(s, nodes[0])()

		s.launch(s.Name, 1)
		if lowest := s.expectGraceful().Lowest["web"]; lowest != 1 {
			s.t.Errorf("web was down to %d Ready pods, want 1", lowest)
		}
	})
}

func TestHostPortIsSurgedWhereANodeHasItFree(t *testing.T) {
	s := newScene(t, lab.Settings{})
	nodes := s.populate(2, 1, lab.Workload{Name: "web", Replicas: 2, Adjust: onHostPort})

	s.drain(nodes[:1]).expectDrained()

	s.expectNoDip()
}

func TestOldPodWhoseAntiAffinityRepelsItsReplacementIsEvicted(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launchIn("a")
		byRevision := func(spec *appsv1.DeploymentSpec) {
			terms := spec.Template.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
			terms[0].MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
		}
		s.populate(0, 0, lab.Workload{Name: "web", Adjust: all(antiAffinity(corev1.LabelTopologyZone), byRevision)})
		s.launchIn("a")
		s.expectForeseen(leaving, 1, "evict", "its own anti-affinity")

		drive(s, leaving...)()

		s.expectGraceful()
		s.awaitEvent("", "SurgeFailed", "its own anti-affinity")
	})
}

// addDevices gives each of the site's nodes one, and makes a claim for any.
func (s *scene) addDevices(instances ...string) (claim adjustment) {
	s.t.Helper()
	s.create(`
{"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": %[1]q}, "spec": {}}
{"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": "gpu"},
  "spec": {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": %[1]q}}]}}}`, s.Name)
	for _, node := range nodeNames(instances) {
		_, err := s.Client.ResourceV1().ResourceSlices().Create(s.t.Context(), &resourcev1.ResourceSlice{
			ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: resourcev1.ResourceSliceSpec{
				Driver: "gpu.example.com", NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1},
				Devices: []resourcev1.Device{{Name: "gpu"}},
			},
		}, metav1.CreateOptions{})
		s.must(err)
	}
	return func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
	}
}

func TestPodWhoseResourceClaimStaysAllocatedIsEvicted(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		nodes := s.launch(s.Name, 2)
		s.populate(0, 0, lab.Workload{Name: "web", Replicas: 2, Adjust: s.addDevices(nodes...)})
		leaving := slices.DeleteFunc(nodes, func(instance string) bool { return len(s.podsOn(instance)) == 0 })
		s.expectForeseen(leaving, 2, "evict", "its ResourceClaim leaves its replacement no place")

		drive(s, leaving...)()

		s.expectGraceful()
	})
}

func TestDryRunAuditAndRecordNameTheWorkloadThatAReplacementPreempts(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.kubectl("create", "priorityclass", s.Name, "--value=1000")
	urgent := func(spec *appsv1.DeploymentSpec) { spec.Template.Spec.PriorityClassName = s.Name }
	leaving := s.populate(1, 0, lab.Workload{Name: "web", Adjust: all(filling, urgent, probed)})
	s.populate(1, 0, lab.Workload{Name: "batch", Adjust: filling})
	victim := "Deployment " + s.Name + "/batch"

	s.dryRun(leaving).says(1, "/web-.* surge .*by preempting "+victim).
		says(1, victim+": 1 of its 1 Ready pods will be preempted").says(0, "No workload will dip")
	s.onBoth("audit", "-n", s.Name).expectExit(0, "by preempting "+victim)

	s.drain(leaving).expectDrained(victim+"  1 preempted  down to 0 of 1 Ready", "was preempted by "+s.Name+"/web-")
	if outages := s.report().Outages; len(outages) != 1 || outages[0].Workload != "batch" {
		t.Errorf("outages: %v, want that of batch", outages)
	}
}

func TestDrainSaysWhenItCannotTellWhyAReplacementHasNoNode(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 2)[:1]
	s.addDeployment(lab.Workload{Name: "web", Adjust: func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.SchedulerName = "other"
	}})
	s.bind(s.podsOf("web")[0].Name, leaving[0])
	s.populate(0, 0)

	s.drain(leaving, "--surge-timeout=8s").
		expectExit(1, "for a cause that lifeboat cannot see: it waits for the scheduler other")

	s.expectNoDip()
}

func TestNodeWithNoProviderIDIsFoundByItsAddress(t *testing.T) {
	t.Parallel()
	anonymous := func(s *scene) {
		s.AdjustNodes(func(node *corev1.Node, instance string) {
			node.Spec.ProviderID = ""
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: cloud.Address(instance)}}
		})
	}
	t.Run("in a scale-in, and not by its name", func(t *testing.T) {
		s := newScene(t, lab.Settings{})
		anonymous(s)
		leaving := s.populate(1, 0, lab.Workload{Name: "web"})
		namesake := s.launch(s.Name, 1)[0]
		s.Cloud.Rename(leaving[0], lab.NodeName(namesake))

		s.scaleIn(leaving...)

		s.expectNoDip()
		s.expectUntouched(namesake)
	})
	t.Run("once EC2 gives that", func(t *testing.T) {
		s := newScene(t, lab.Settings{})
		anonymous(s)
		leaving := s.populate(1, 1, lab.Workload{Name: "web"})
		s.Cloud.Conceal(leaving[0], 40*time.Second)

		s.scaleIn(leaving...)

		s.expectNoDip()
	})
	t.Run("in a roll", func(t *testing.T) {
		s := newFleetScene(t, lab.Settings{})
		anonymous(s)
		s.fill(2)
		s.replenish()
		s.startAll()

		s.roll().expectExit(0, "2 replaced")

		s.expectSettledFleet(2)
		s.expectNoDip()
	})
}

func TestInstanceWithNoNodeIsRecordedAsThat(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{})

	s.scaleIn(s.Cloud.Launch(s.Name))
	s.awaitIdle()

	if drains := s.history().Drains; len(drains) != 1 || drains[0].Outcome != "no-node" {
		t.Errorf("got %+v", drains)
	}
}
