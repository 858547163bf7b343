package e2e

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// addRival makes a controller whose selector matches web's pods too, which is harmless while those have a controller.
func (s *scene) addRival(kind, settings string) {
	s.t.Helper()
	s.create(
		`{"apiVersion": "apps/v1", "kind": %q, "metadata": {"name": "rival"},
  "spec": {%s "selector": {"matchLabels": {"team": "shop"}}, "template": {
  "metadata": {"labels": {"app": "agent", "team": "shop", "app.kubernetes.io/name": "shop"}},
  "spec": {"nodeSelector": {"lab/site": %q}, "containers": [{"name": "app", "image": "app"}]}}}}`,
		kind, settings, s.Name)
}

func inTeam(spec *appsv1.DeploymentSpec) {
	spec.Template.Labels = map[string]string{"app": "web", "team": "shop", "app.kubernetes.io/name": "shop"}
}

func TestNoOtherControllerAdoptsAReleasedPod(t *testing.T) {
	t.Parallel()
	for kind, settings := range map[string]string{"DaemonSet": "", "ReplicaSet": `"replicas": 0,`} {
		t.Run(kind, func(t *testing.T) {
			eitherWay(t, func(s *scene, drive driver) {
				s.addRival(kind, settings)
				leaving := s.populate(1, 1, lab.Workload{Name: "web", Replicas: 3, Budget: maxUnavailable(0), Adjust: inTeam})
				s.expectForeseen(leaving, 3, "surge", "")

				drive(s, leaving...)()

				s.expectNoDip()
			})
		})
	}
}

func TestPodThatNeedsItsHashIsSurgedWithIt(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launchIn("a")
		s.populate(0, 0, lab.Workload{Name: "service"}, lab.Workload{Name: "budget"}, lab.Workload{Name: "policy"},
			lab.Workload{
				Name: "revisions",
				Adjust: all(antiAffinity(corev1.LabelTopologyZone), func(spec *appsv1.DeploymentSpec) {
					terms := spec.Template.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
					terms[0].MismatchLabelKeys = []string{hashLabel}
				}),
			})
		s.launchIn("a")
		hashOf := func(workload string) string {
			return fmt.Sprintf(`{%q: %q}`, hashLabel, s.podsOf(workload)[0].Labels[hashLabel])
		}
		s.create(`
{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "blue"}, "spec": {"selector": %s, "ports": [{"port": 80}]}}
{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "blue"},
  "spec": {"selector": {"matchLabels": %s}, "maxUnavailable": 0}}
{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "blue"},
  "spec": {"podSelector": {"matchLabels": %s}}}`,
			hashOf("service"), hashOf("budget"), hashOf("policy"))
		s.dryRun(leaving).says(4, ` surge `)

		drive(s, leaving...)()

		for _, stop := range s.expectNoDip().Stops {
			if stop.Pod.Labels[hashLabel] == "" {
				s.t.Errorf("%s had lost its hash", stop.Pod.Name)
			}
		}
	})
}

func TestPodWhoseLabelsMayNotChangeIsSurged(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})
	s.freeze("labels")

	byHand(s, leaving...)()

	s.expectNoDip()
}

func TestSurgeIsFinishedAfterItsDeploymentIsDeletedWithoutItsPods(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 0, lab.Workload{Name: "web"})
		await := drive(s, leaving...)
		s.awaitRelease(1)

		s.kubectl("delete", "deployment", "web", "--cascade=orphan")
		time.Sleep(2 * time.Second)
		s.launch(s.Name, 1)

		await()
		s.expectNoDip()
	})
}

func TestReleasedPodThatThenAsksToWaitIsNotStopped(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 0, lab.Workload{Name: "web"})
		await := drive(s, leaving...)
		s.awaitRelease(1)
		old := s.released()[0].Name

		s.patchPod(old, `{"metadata": {"annotations": {"lifeboat/wait": "true"}}}`)
		s.launch(s.Name, 1)

		s.awaitEvent("", "DrainWaiting", "by lifeboat/wait")
		if stops := s.report().Stops; len(stops) > 0 && stops[0].Pod.Name == old {
			s.t.Error("it was stopped")
		}
		s.patchPod(old, `{"metadata": {"annotations": {"lifeboat/wait": null}}}`)
		await()
		s.expectNoDip()
	})
}

// releaseAsVersion1 makes the patch of the first release, with lifeboat's own rights.
func (s *scene) releaseAsVersion1(pod corev1.Pod) {
	s.t.Helper()
	owner, err := s.Client.AppsV1().Deployments(s.Name).Get(s.t.Context(), pod.Labels["app"], metav1.GetOptions{})
	s.must(err)
	record := fmt.Sprintf(`{"version":1,"hash":%q,"floor":1,"at":%q}`,
		pod.Labels[hashLabel], time.Now().UTC().Format(time.RFC3339Nano))
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: null}, "annotations": {"lifeboat/released": %q},
  "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": %q, "uid": %q}]}}`,
		hashLabel, record, owner.Name, owner.UID)
	_, err = s.clientOf(identities[0]).CoreV1().Pods(s.Name).Patch(s.t.Context(), pod.Name,
		types.MergePatchType, patch, metav1.PatchOptions{})
	s.must(err)
}

func TestPodThatTheFirstReleaseLeftReleasedIsFinishedOrGivenBack(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 0, lab.Workload{Name: "web", Budget: minAvailable(1)})
		s.releaseAsVersion1(s.pods()[0])
		s.lifeboat("undo", lab.NodeName(leaving[0])).expectExit(0)
		s.expectNoDip()
		s.expectNoTrace()

		s.launch(s.Name, 1)
		s.kubectl("cordon", lab.NodeName(leaving[0]))
		s.releaseAsVersion1(s.pods()[0])
		drive(s, leaving...)()

		s.expectNoDip()
	})
}
