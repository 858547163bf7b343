package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const targetGroup = "arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0123456789abcdef"

func (s *scene) isExcluded(instance string) bool {
	s.t.Helper()
	return metav1.HasLabel(s.node(instance).ObjectMeta, corev1.LabelNodeExcludeBalancers)
}

// expectHeld checks that an empty node's machine stays, for longer than it takes to see that it is empty.
func (s *scene) expectHeld(instance string) {
	s.t.Helper()
	s.await("the node's pods to be gone", func() bool { return len(s.podsOn(instance)) == len(s.podsOf("agent")) })
	time.Sleep(6 * time.Second)
	if !s.Cloud.Instance(instance).Terminated.IsZero() {
		s.t.Fatal("the machine has gone")
	}
}

func (s *scene) attachVolume(instance string) {
	s.t.Helper()
	s.create(`{"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": %[1]q}, "spec": {
  "attacher": "ebs.csi.aws.com", "nodeName": %[2]q, "source": {"persistentVolumeName": %[1]q}}}`,
		s.Name, lab.NodeName(instance))
}

// It runs alone, since any NodePort Service counts for the whole cluster.
func TestNodeBehindAnIngressWaitsForItsClustersOwnTargetGroups(t *testing.T) {
	const delay = 20 * time.Second
	s := newSoleScene(t, lab.Settings{DeregistrationDelay: lab.ByTargetGroups})
	s.AddHook(s.Name)
	leaving := s.launch(s.Name, 1)
	s.kubectl("create", "service", "nodeport", "web", "--tcp=80")
	defer s.kubectl("delete", "service", "web")
	// Were the other cluster's taken, the machine would outstay the test.
	for cluster, delay := range map[string]time.Duration{lab.ClusterName: delay, "other": time.Hour} {
		s.Cloud.AddTargetGroup(cloud.TargetGroup{
			Name: cluster, Type: "instance", Tags: map[string]string{"elbv2.k8s.aws/cluster": cluster},
			DeregistrationDelay: delay,
		})
	}
	began := time.Now()

	s.scaleIn(leaving...)

	if held := s.Cloud.Instance(leaving[0]).Terminated.Sub(began); held < delay ||
		strings.Contains(s.log.String(), "could not") {
		t.Errorf("the machine went after %v, or was held by an error", held)
	}
}

// No test that runs beside this one may make a LoadBalancer or NodePort Service: they share the cluster.
func TestNodeLeavesLoadBalancersAfterTheSurgeAndOnlyTheyHoldIt(t *testing.T) {
	s := newScene(t, lab.Settings{DeregistrationDelay: time.Hour})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})
	s.kubectl("create", "service", "loadbalancer", "web", "--tcp=80")

	await := byHook(s, leaving...)
	s.awaitLog("a replacement has no node to run on")
	if s.isExcluded(leaving[0]) {
		t.Error("the node was taken out of load balancers while its pod was needed")
	}
	s.launch(s.Name, 1)
	s.expectHeld(leaving[0])
	if !s.isExcluded(leaving[0]) {
		t.Error("the node is still in its load balancers")
	}
	s.kubectl("delete", "service", "web")

	await()
	s.expectNoDip()
}

func TestEmptyNodeOfAGroupWithATargetGroupGetsTheDeregistrationDelay(t *testing.T) {
	const delay = 15 * time.Second
	s := newScene(t, lab.Settings{DeregistrationDelay: delay})
	leaving := s.populate(1, 0)
	s.Cloud.AttachTargetGroup(s.Name, targetGroup)

	began := time.Now()
	await := byHook(s, leaving...)
	s.await("the label", func() bool { return s.isExcluded(leaving[0]) })
	await()

	if held := s.Cloud.Instance(leaving[0]).Terminated.Sub(began); held < delay {
		t.Errorf("the machine went after %v", held)
	}
}

func TestMachineStaysUntilItsVolumesAreDetached(t *testing.T) {
	s := newScene(t, lab.Settings{VolumeDetachTimeout: time.Hour})
	leaving := s.launch(s.Name, 1)
	s.addDaemonSet(lab.Workload{Name: "agent"})
	s.addBarePod(lab.Workload{Name: "db", Adjust: s.addDisk()})
	s.populate(0, 0)
	s.patchNode(leaving[0],
		`{"status": {"volumesAttached": [{"name": "kubernetes.io/csi/ebs.csi.aws.com^vol-1", "devicePath": ""}]}}`, "status")

	await := byHook(s, leaving...)
	s.expectHeld(leaving[0])
	// The status lets go when the detaching begins, and the attachment when it has ended.
	s.attachVolume(leaving[0])
	s.patchNode(leaving[0], `{"status": {"volumesAttached": null}}`, "status")
	s.expectHeld(leaving[0])
	s.kubectl("delete", "volumeattachment", s.Name)

	await()
	if strings.Contains(s.log.String(), "could not") {
		t.Error("the machine was held by an error")
	}
}

func TestLeftoverAttachmentHoldsTheMachineForABoundedTime(t *testing.T) {
	const timeout = 12 * time.Second
	s := newScene(t, lab.Settings{VolumeDetachTimeout: timeout})
	leaving := s.populate(1, 0)
	s.attachVolume(leaving[0])

	began := time.Now()
	s.scaleIn(leaving...)

	if held := s.Cloud.Instance(leaving[0]).Terminated.Sub(began); held < timeout {
		t.Errorf("the machine went after %v", held)
	}
}

func TestStalledRollLeavesItsNodeInLoadBalancers(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.fill(1)[0]
	// With a second budget, the pod can never be evicted.
	s.addBudgetOverAll(minAvailable(1))
	s.replenish()
	s.startAll()

	s.roll("--wait=false").expectExit(0)

	if s.awaitLog("msg=stalled"); s.isExcluded(old) {
		t.Error("the node was taken out of load balancers, although its pod serves")
	}
}
