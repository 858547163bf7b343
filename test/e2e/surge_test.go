package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

func TestOneReplicaMovesWithNoOutage(t *testing.T) {
	t.Parallel()
	for name, budget := range map[string]*policyv1.PodDisruptionBudgetSpec{"no budget": nil, "minAvailable 1": minAvailable(1)} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			leaving := s.populate(1, 1, lab.Workload{Name: "web", Budget: budget})

			s.scaleIn(leaving...)

			if peak := s.expectNoDip().Peak["web"]; peak != 2 {
				t.Errorf("web had at most %d pods at once, want 2", peak)
			}
		})
	}
}

func TestReleasedPodKeepsItsOtherLabelsAndAnOwner(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})

	s.Cloud.ScaleIn(leaving...)
	s.startFunctions()
	s.await("a release", func() bool { return len(s.released()) == 1 })

	pod := s.released()[0]
	if len(pod.Labels) != 1 || pod.Labels["app"] != "web" {
		t.Errorf("labels = %v, want only app=web", pod.Labels)
	}
	if owners := pod.OwnerReferences; len(owners) != 1 || owners[0].Kind != "Deployment" || owners[0].Controller != nil {
		t.Errorf("owners = %v, want the Deployment, not controlling", owners)
	}
	s.launch(s.Name, 1)
	s.awaitRetired(leaving...)
	s.expectNoDip()
}

func TestTwentyNodesDrainSideBySide(t *testing.T) {
	s := newScene(t, lab.Settings{})
	var workloads []lab.Workload
	for i := range 40 {
		workloads = append(workloads, lab.Workload{Name: fmt.Sprintf("web-%d", i), Budget: minAvailable(1), Adjust: twoPerNode})
	}
	leaving := s.populate(20, 0, workloads...)

	// With no spare node, no drain can finish, and any leaving node left open would attract the replacements.
	s.Cloud.ScaleIn(leaving...)
	s.startFunctions()
	s.await("all 20 drains to be under way at once", func() bool { return len(s.released()) == 40 })
	s.launch(s.Name, 20)

	s.awaitRetired(leaving...)
	expectNonePlaced(t, s.expectNoDip(), leaving)
}

func twoPerNode(spec *appsv1.DeploymentSpec) {
	spec.Template.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse("4")
}

func expectNonePlaced(t *testing.T, report witness.Report, instances []string) {
	t.Helper()
	for _, instance := range instances {
		if placed := report.Placed[lab.NodeName(instance)]; placed > 0 {
			t.Errorf("%d new pods landed on leaving %s", placed, instance)
		}
	}
	if len(report.Placed) == 0 {
		t.Error("the witness saw no pod land anywhere")
	}
}

func TestNodeWhoseHookComesLateGetsNoReplacement(t *testing.T) {
	s := newScene(t, lab.Settings{})
	first := s.populate(1, 0, lab.Workload{Name: "web"})
	late := s.launch(s.Name, 1)

	s.Cloud.Deregister(late...)
	s.Cloud.ScaleIn(first...)
	s.startFunctions()
	s.await("the scheduler to have tried the replacement", func() bool {
		return slices.ContainsFunc(s.pods(), func(pod corev1.Pod) bool {
			return pod.Spec.NodeName != lab.NodeName(first[0]) && len(pod.Status.Conditions) > 0
		})
	})
	s.launch(s.Name, 1)
	s.awaitRetired(first...)
	s.Cloud.ScaleIn(late...)

	s.awaitRetired(late...)
	expectNonePlaced(t, s.expectNoDip(), late)
}

func TestReplicasOnSeveralNodesStayWithinMaxSurge(t *testing.T) {
	s := newScene(t, lab.Settings{})
	// The default maxSurge of 25% is one pod here.
	leaving := s.populate(3, 3, lab.Workload{Name: "web", Replicas: 3, Budget: minAvailable(3)})

	s.scaleIn(leaving...)

	if peak := s.expectNoDip().Peak["web"]; peak != 4 {
		t.Errorf("web had at most %d pods at once, want 4", peak)
	}
}

func TestSurgeThatTimesOutFallsBackToEviction(t *testing.T) {
	s := newScene(t, lab.Settings{SurgeTimeout: 5 * time.Second})
	// This budget would let the pod go, but not while it is released and its replacement is Pending.
	budget := &policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1))}
	leaving := s.populate(1, 0, lab.Workload{Name: "web", Budget: budget})

	began := time.Now()
	s.scaleIn(leaving...)
	s.launch(s.Name, 1)

	if outages := s.expectGraceful().Outages; len(outages) != 1 || outages[0].Began.Before(began.Add(5*time.Second)) {
		t.Errorf("outages = %v, want one, after surgeTimeout", outages)
	}
}

func TestWorkloadsThatMustBeAloneAreNotSurged(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.must(s.Kubectl(t.Context(), fmt.Appendf(nil, `
{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": %[1]q}, "spec": {
  "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"},
  "claimRef": {"namespace": %[1]q, "name": "data"}}}
{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"namespace": %[1]q, "name": "data"}, "spec": {
  "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": %[1]q}}`, s.Name), "create", "-f", "-"))
	leaving := s.populate(1, 0, lab.Workload{Name: "recreate", Adjust: recreate}, lab.Workload{Name: "disk", Adjust: func(spec *appsv1.DeploymentSpec) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
		spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	}})

	// With no spare node, a surge would hold the hook for all of surgeTimeout.
	s.scaleIn(leaving...)
	s.launch(s.Name, 1)

	if outages := s.expectGraceful().Outages; len(outages) != 2 {
		t.Errorf("outages = %v, want one for each workload", outages)
	}
}

func recreate(spec *appsv1.DeploymentSpec) {
	spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
}

func TestStatefulSetIsEvictedAndDaemonSetLeft(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	template, selector := s.Template(lab.Workload{Name: "db"})
	_, err := s.Client.AppsV1().StatefulSets(s.Name).Create(t.Context(), &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{Selector: selector, Template: template},
	}, metav1.CreateOptions{})
	s.must(err)
	template, selector = s.Template(lab.Workload{Name: "agent"})
	_, err = s.Client.AppsV1().DaemonSets(s.Name).Create(t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "agent"}, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template},
	}, metav1.CreateOptions{})
	s.must(err)
	s.await("both pods", func() bool { return len(s.podsOn(leaving[0])) == 2 })
	s.populate(0, 1)

	// The machine stays until the DaemonSet's pod has been seen to outlast the drain.
	s.Cloud.SetFailing("CompleteLifecycleAction", true)
	s.Cloud.ScaleIn(leaving...)
	s.startFunctions()
	s.awaitLog("could not complete the lifecycle action")
	if left := s.podsOn(leaving[0]); len(left) != 1 || left[0].Labels["app"] != "agent" || !witness.Serves(&left[0]) {
		t.Errorf("%d pods are left, want only the DaemonSet's, serving", len(left))
	}
	s.Cloud.SetFailing("CompleteLifecycleAction", false)

	s.awaitRetired(leaving...)
	if outages := s.expectGraceful().Outages; len(outages) != 1 || outages[0].Workload != "db" {
		t.Errorf("outages = %v, want one of db", outages)
	}
}
