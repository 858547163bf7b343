package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

func TestReleasedPodKeepsItsOtherLabelsAndAController(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})

	s.Cloud.ScaleIn(leaving...)
	s.startFunctions()
	s.await("a release", func() bool { return len(s.released()) == 1 })

	pod := s.released()[0]
	if len(pod.Labels) != 1 || pod.Labels["app"] != "web" {
		t.Errorf("labels = %v, want only app=web", pod.Labels)
	}
	controller := metav1.GetControllerOf(&pod)
	if controller == nil || controller.Kind != "Deployment" || controller.Name != "web" {
		t.Errorf("owners = %v, want the Deployment as the controller", pod.OwnerReferences)
	}
	s.launch(s.Name, 1)
	s.awaitRetired(leaving...)
	s.expectNoDip()
}

func TestTwentyNodesDrainSideBySide(t *testing.T) {
	s := newScene(t, lab.Settings{})
	var workloads []lab.Workload
	for i := range 40 {
		workloads = append(workloads,
			lab.Workload{Name: fmt.Sprintf("web-%d", i), Budget: minAvailable(1), Adjust: twoPerNode})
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

func TestEvictionThatWasCutOffAfterItsGrantIsFinished(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 1, lab.Workload{Name: "web", Budget: minAvailable(1)})
		pod, granted := s.pods()[0].Name, time.Now()
		// This is what the API server leaves if the caller hangs up between its two writes.
		s.kubectl("patch", "pdb", "web", "--subresource=status", "--type=merge", "--patch",
			fmt.Sprintf(`{"status": {"disruptedPods": {%q: %q}}}`, pod, granted.UTC().Format(time.RFC3339)))

		drive(s, leaving...)()

		if stops := s.expectNoDip().Stops; len(stops) != 1 || stops[0].At.After(granted.Add(110*time.Second)) {
			s.t.Errorf("stops = %v, want one before the grant of %v lapses", stops, granted)
		}
	})
}
