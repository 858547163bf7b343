package e2e

import (
	"testing"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

const autoscalersTaint = "ToBeDeletedByClusterAutoscaler=1767225600:NoSchedule"

func TestAssistFreesThePodsThatStallAnotherDrainer(t *testing.T) {
	t.Parallel()
	for name, taint := range map[string]string{
		"cluster-autoscaler":          autoscalersTaint,
		"an older managed node group": "eks.amazonaws.com/nodegroup=unschedulable:NoSchedule",
	} {
		t.Run(name, func(t *testing.T) {
			s := newFleetScene(t, lab.Settings{Cluster: "assist: true"})
			instance := s.populate(1, 1, lab.Workload{Name: "web", Budget: minAvailable(1)}, lab.Workload{Name: "free"})[0]
			s.kubectl("taint", "node", lab.NodeName(instance), taint)

			s.sweepAndFollow()

			s.expectNoDip()
			s.await("the held pod to go", func() bool { return len(s.podsOn(instance)) < 2 })
			if left := s.podsOn(instance); len(left) != 1 || left[0].Labels["app"] != "free" {
				t.Errorf("%d pods are left, want only the one that no budget holds", len(left))
			}
			s.expectNotTakenOver(instance)
		})
	}
}

func TestAssistKnowsAManagedUpgradeFromAnOperatorsCordon(t *testing.T) {
	s := newFleetScene(t, lab.Settings{Cluster: "assist: true"})
	instance := s.populate(1, 1, lab.Workload{Name: "web", Budget: minAvailable(1)})[0]
	s.kubectl("label", "node", lab.NodeName(instance), "eks.amazonaws.com/nodegroup=workers")
	s.must(s.Cordon(t.Context(), instance))
	s.sweepTwice()
	s.expectUnwritten(s.podsOn(instance)[0].ObjectMeta)

	s.kubectl("label", "node", lab.NodeName(instance), "node.kubernetes.io/exclude-from-external-load-balancers=true")
	s.sweepAndFollow()

	s.expectNoDip()
	s.await("the pod to have moved", func() bool { return len(s.podsOn(instance)) == 0 })
}

// sweepAndFollow has the drain function move the pods that sweep holds.
func (s *scene) sweepAndFollow() {
	s.t.Helper()
	s.sweepTwice()
	s.startFunctions()
	s.awaitIdle()
}

func (s *scene) expectNotTakenOver(instance string) {
	s.t.Helper()
	node, machine := s.node(instance), s.Cloud.Instance(instance)
	if node.Spec.Unschedulable || len(node.Spec.Taints) > 1 || machine.LifecycleState != "InService" {
		s.t.Errorf("the node is %+v, and the instance %s", node.Spec, machine.LifecycleState)
	}
}

func TestAssistSettlesItsPodsIfTheTaintGoes(t *testing.T) {
	s := newFleetScene(t, lab.Settings{Cluster: "assist: true"})
	instance := s.fill(1)[0]
	s.kubectl("taint", "node", lab.NodeName(instance), autoscalersTaint)
	s.startAll()
	s.await("the pod to be released", func() bool { return len(s.released()) == 1 })
	s.expectNotTakenOver(instance)

	s.kubectl("taint", "node", lab.NodeName(instance), autoscalersTaint+"-")

	s.expectSettledFleet(1)
	s.expectServing(instance)
}

func TestAssistIsOptInObeysAPauseAndLeavesStrangers(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	s.Cloud.AddGroup(cloud.Group{Name: "strangers"})
	ours, stranger := s.launch(s.Name, 1)[0], s.launch("strangers", 1)[0]
	s.populate(0, 2, lab.Workload{Name: "web", Replicas: 2, Budget: maxUnavailable(0), Adjust: filling})
	s.kubectl("taint", "node", lab.NodeName(ours), lab.NodeName(stranger), autoscalersTaint)

	s.must(s.sweep())
	s.expectServing(ours)

	s.must(s.Configure(lab.Settings{Cluster: "assist: true"}))
	s.onAWS("pause", s.Name).expectExit(0)
	s.must(s.sweep())
	s.expectServing(ours)

	s.onAWS("resume", s.Name).expectExit(0)
	s.startFunctions()
	s.await("sweeps to empty the node", func() bool { s.must(s.sweep()); return len(s.podsOn(ours)) == 0 })
	s.expectNoDip()
	s.expectUntouched(stranger)
	if len(s.podsOn(ours)) > 0 || len(s.podsOn(stranger)) != 1 {
		t.Error("want our node emptied, and the stranger's as it was")
	}
}
