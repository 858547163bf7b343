package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

func withPriority(class string) adjustment {
	return func(spec *appsv1.DeploymentSpec) { spec.Template.Spec.PriorityClassName = class }
}

// serverOf is a pod as a storage driver starts one for a node's mounts.
func serverOf(instance string) lab.Workload {
	return lab.Workload{
		Name: "server", Startup: time.Second, Adjust: all(pinnedTo(instance), tolerating(corev1.TaintNodeUnschedulable)),
	}
}

func TestPodThatServesAMountOutlastsItsClientWhateverTheirPriorities(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 1)
		s.addOperatorsPod(serverOf(leaving[0]))
		s.addStatefulSet(lab.Workload{
			Name: "client", Shutdown: 6 * time.Second, Adjust: all(s.addDisk(), withPriority("system-node-critical")),
		})
		s.populate(0, 1)

		drive(s, leaving...)()

		if stops := stopsOf(s.expectGraceful(), "server"); len(stops) != 1 || len(stops[0].Beside) > 0 {
			s.t.Errorf("the server's stops were %v, want one, with no client on its node", stops)
		}
	})
}

// addOperatorsPod has a ConfigMap for its controller, which stands for an operator's own kind.
func (s *scene) addOperatorsPod(w lab.Workload) {
	s.t.Helper()
	s.addBarePod(w)
	s.kubectl("create", "configmap", w.Name)
	owner, err := s.Client.CoreV1().ConfigMaps(s.Name).Get(s.t.Context(), w.Name, metav1.GetOptions{})
	s.must(err)
	s.patchPod(w.Name, fmt.Sprintf(`{"metadata": {"ownerReferences": [
	  {"apiVersion": "v1", "kind": "ConfigMap", "name": %q, "uid": %q, "controller": true}]}}`, owner.Name, owner.UID))
}

func TestStoragePodCanComeBackWhileItsClientStops(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.addStatefulSet(lab.Workload{Name: "client", Grace: time.Hour, Shutdown: time.Hour, Adjust: s.addDisk()})
	s.populate(0, 1, serverOf(leaving[0]))
	serving := func() []string { return s.appsOn(leaving[0], witness.Serves) }

	await := byHook(s, leaving...)
	s.await("the client to be stopping", func() bool { return !slices.Contains(serving(), "client") })
	s.kubectl("delete", "pod", s.podsOf("server")[0].Name)

	s.await("the server to be back", func() bool { return slices.Contains(serving(), "server") })
	// The client can unmount now.
	s.kubectl("delete", "pod", "client-0", "--grace-period=0", "--force")
	await()
	if killed := s.report().Killed; len(killed) > 0 {
		t.Errorf("%v were running when their machine went", killed)
	}
}

func TestDaemonSetThatIsUpdatedDuringADrainStartsOnTheLeavingNode(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 1)
		s.addDaemonSet(lab.Workload{Name: "agent", Startup: time.Second})
		s.populate(0, 0, lab.Workload{Name: "web"})
		await := drive(s, leaving...)
		s.awaitRelease(1)

		s.kubectl("patch", "daemonset", "agent", "--patch", `{"spec": `+newImage+`}`)

		s.await("the new version on the leaving node", func() bool {
			isNew := func(pod *corev1.Pod) bool { return pod.Annotations["version"] == "2" && witness.Serves(pod) }
			return len(s.appsOn(leaving[0], isNew)) == 1
		})
		s.launch(s.Name, 1)
		await()
	})
}

func TestCriticalClientGoesBeforeTheEngineWhoseBudgetWaitsForIt(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 1)
		s.addOperatorsPod(lab.Workload{Name: "engine"})
		s.kubectl("create", "poddisruptionbudget", "engine", "--selector=app=engine", "--min-available=1")
		s.addStatefulSet(lab.Workload{Name: "client", Adjust: all(s.addDisk(), withPriority("system-cluster-critical"))})
		s.populate(0, 1)

		await := drive(s, leaving...)
		s.await("the client to have left", func() bool {
			return slices.Equal(s.appsOn(leaving[0], func(*corev1.Pod) bool { return true }), []string{"engine"})
		})
		s.kubectl("delete", "poddisruptionbudget", "engine")

		await()
		s.expectGraceful()
	})
}
