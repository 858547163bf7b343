package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

func TestWorkloadsThatMustBeAloneAreNeverSurged(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		workloads := []lab.Workload{
			{Name: "recreate", Adjust: recreate},
			{Name: "nosurge", Adjust: rolling(0, 1)},
			{Name: "optout", Adjust: annotated("lifeboat/surge", "false")},
			{Name: "disk", Adjust: s.addDisk()},
			{
				Name: "inline",
				Adjust: mounting(corev1.VolumeSource{
					ISCSI: &corev1.ISCSIVolumeSource{TargetPortal: "127.0.0.1:3260", IQN: "iqn.2001-04.com.example:data"},
				}),
			},
		}
		leaving := s.populate(1, 1, workloads...)

		drive(s, leaving...)()

		if report := s.expectGraceful(); len(report.Orphaned) > 0 || len(report.Outages) != len(workloads) {
			s.t.Errorf("released: %v, outages: %v; want none, and one for each workload", report.Orphaned, report.Outages)
		}
		s.awaitEvent("", "DrainEvicted", "a volume that only one node can mount")
	})
}

// freeze adds an admission policy by which no one may change a field of the site's pods' metadata.
// Its message ends in characters that steer a terminal.
func (s *scene) freeze(field string) {
	s.t.Helper()
	s.forbid(fmt.Sprintf("object.metadata.%[1]s == oldObject.metadata.%[1]s", field), field+` are fixed\u009b\u202e`)
	s.awaitRefusal(s.Client, fmt.Sprintf(`{"metadata": {%q: {"probe": "x"}}}`, field))
}

// forbid refuses each change to a pod for which the expression is false. The message is JSON's, without its quotes.
func (s *scene) forbid(unless, message string) {
	s.t.Helper()
	s.create(`
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy",
  "metadata": {"name": %[1]q}, "spec": {
  "matchConstraints": {
    "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": %[1]q}},
    "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}]},
  "validations": [{"expression": %[2]q, "message": "%[3]s"}]}}
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding",
  "metadata": {"name": %[1]q}, "spec": {
  "policyName": %[1]q, "validationActions": ["Deny"]}}`, s.Name, unless, message)
}

// awaitRefusal waits until admission control refuses the patch of a pod.
func (s *scene) awaitRefusal(client kubernetes.Interface, patch string) {
	s.t.Helper()
	pod := s.podsOf("web")[0].Name
	s.await("admission control to be in force", func() bool {
		_, err := client.CoreV1().Pods(s.Name).Patch(s.t.Context(), pod, types.MergePatchType, []byte(patch),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil
	})
}

// breakWebhook sends updates of the site's pods to a webhook on a port of this machine where nothing listens.
// The API server answers 500.
func (s *scene) breakWebhook() {
	s.t.Helper()
	closed, err := lab.FreeAddresses(s.t.Context(), 1)
	s.must(err)
	s.create(`
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
  "metadata": {"name": %[1]q}, "webhooks": [{
  "name": "broken.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
  "failurePolicy": "Fail", "clientConfig": {"url": "https://%[2]s"},
  "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": %[1]q}},
  "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}]}]}`,
		s.Name, closed[0])
	s.awaitRefusal(s.Client, `{"metadata": {"labels": {"probe": "x"}}}`)
}

// surgeTimeout is ten minutes here, and no test waits that long.
func TestSurgeThatCannotWorkFallsBackToAPlainEviction(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		adjust   adjustment
		obstruct func(*scene)
		cause    string
	}{
		"a full quota":  {all(), func(s *scene) { s.limitPods(1) }, "quota pods has no room"},
		"anti-affinity": {antiAffinity(corev1.LabelTopologyZone), func(*scene) {}, "its own anti-affinity"},
		"anti-affinity, with a full node too": {antiAffinity(corev1.LabelTopologyZone), func(s *scene) {
			s.patchNode(s.launchIn("a")[0], `{"status": {"allocatable": {"cpu": "100m"}}}`, "status")
		}, "its own anti-affinity"},
		"a hard spread": {spreadOverZones, func(s *scene) {
			s.kubectl("cordon", lab.NodeName(s.launchIn("b")[0]))
		}, "a spread constraint"},
		"an admission policy": {all(), func(s *scene) { s.freeze("annotations") }, "annotations are fixed"},
	} {
		t.Run(name, func(t *testing.T) {
			eitherWay(t, func(s *scene, drive driver) {
				leaving := s.launchIn("a")
				// This budget lets the pod go, but only while it has a controller.
				s.populate(0, 0, lab.Workload{Name: "web", Adjust: tc.adjust, Budget: maxUnavailable(1)})
				s.launchIn("a")
				tc.obstruct(s)

				drive(s, leaving...)()

				// An owned pod's eviction is a plain one: its ReplicaSet replaces it with no back-off to sit out.
				report := s.expectGraceful()
				if len(report.Outages) != 1 || len(report.Stops) != 1 || !witness.InReplicaSet(report.Stops[0].Pod) {
					s.t.Errorf("outages: %v, stops: %d; want one of each, of a pod in its ReplicaSet",
						report.Outages, len(report.Stops))
				}
				s.awaitLog(tc.cause)
			})
		})
	}
}

func TestControlCharactersFromTheClusterReachNeitherJSONNorEvents(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})
	s.freeze("annotations")

	said := []string{s.drain(leaving, "-o=json").expectDrained("annotations are fixed").output()}

	s.awaitEvent("", "DrainEvicted", "annotations are fixed")
	events, err := s.Client.CoreV1().Events(s.Name).List(t.Context(), metav1.ListOptions{FieldSelector: "source=lifeboat"})
	s.must(err)
	for _, event := range events.Items {
		said = append(said, event.Message)
	}
	if strings.ContainsAny(strings.Join(said, ""), "\u009b\u202e") {
		t.Errorf("got %+q", said)
	}
}

func TestOnePodPerNodeWithNoNodeToSpareFallsBack(t *testing.T) {
	s := newScene(t, lab.Settings{})
	nodes := s.populate(2, 0,
		lab.Workload{Name: "web", Replicas: 2, Budget: maxUnavailable(1), Adjust: antiAffinity(corev1.LabelHostname)})

	s.drain(nodes[:1]).expectDrained("evicted: its own anti-affinity")
	s.kubectl("uncordon", lab.NodeName(nodes[0]))

	if outages := s.expectGraceful().Outages; len(outages) > 0 {
		t.Errorf("outages: %v", outages)
	}
}

func TestHardSpreadTakesOnePodAtATime(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.launchIn("a", "b", "c")
	s.populate(0, 0, lab.Workload{Name: "web", Replicas: 3, Adjust: all(spreadOverZones, rolling(3, 0))})
	s.kubectl("cordon", lab.NodeName(s.launchIn("a", "b", "c", "d")[3]))

	byHand(s, leaving...)()

	if lowest := s.expectGraceful().Lowest["web"]; lowest != 2 {
		t.Errorf("web was down to %d Ready pods, want 2", lowest)
	}
}

func TestReplacementThatAwaitsTheOldPodsLockGetsItAtTheSurgeTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 5 * time.Second
	for name, drive := range map[string]func(*scene, []string){
		"hook": func(s *scene, leaving []string) { s.scaleIn(leaving...) },
		"command": func(s *scene, leaving []string) {
			s.drain(leaving, "--surge-timeout=5s").expectExit(1, "waiting for a lock", "--evict-after-timeout")
			s.drain(leaving, "--surge-timeout=5s", "--evict-after-timeout").expectDrained("evicted: the surge has timed out")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, lab.Settings{SurgeTimeout: timeout})
			leaving := s.launch(s.Name, 1)
			// Each pod is Ready only once it has the lock, which the test hands out.
			s.addDeployment(lab.Workload{Name: "web", Adjust: gated})
			s.addBudgetOverAll(maxUnavailable(1))
			s.openGates("web")
			s.populate(0, 1)

			began := time.Now()
			drive(s, leaving)
			s.openGates("web")

			if outages := s.expectGraceful().Outages; len(outages) != 1 || outages[0].Began.Before(began.Add(timeout)) {
				t.Errorf("outages = %v, want one, after surgeTimeout", outages)
			}
			s.awaitEvent("", "SurgeFailed", "timed out")
		})
	}
}

func TestEvictedWorkloadKeepsOnePodServing(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 2)
		s.addStatefulSet(lab.Workload{Name: "db", Replicas: 3})
		s.populate(0, 1, lab.Workload{Name: "web", Replicas: 2, Adjust: recreate})

		drive(s, leaving...)()

		if outages := s.expectGraceful().Outages; len(outages) > 0 {
			s.t.Errorf("outages: %v", outages)
		}
		s.awaitEvent("", "DrainWaiting", "the last Ready pod of its StatefulSet")
	})
}

func TestLastReadyPodDoesNotWaitInVain(t *testing.T) {
	t.Parallel()
	// With no spare node, no sibling can become Ready.
	t.Run("its sibling needs its volume", func(t *testing.T) {
		s := newScene(t, lab.Settings{})
		s.drain(s.populate(1, 0, lab.Workload{Name: "web", Replicas: 2, Adjust: s.addDisk()})).expectDrained()
	})
	t.Run("the surge timeout passes", func(t *testing.T) {
		s := newScene(t, lab.Settings{})
		leaving := s.populate(1, 0, lab.Workload{Name: "web", Replicas: 2, Adjust: recreate})

		s.drain(leaving, "--surge-timeout=5s").expectExit(1, "the last Ready pod", "--evict-after-timeout")
		if outages := s.report().Outages; len(outages) > 0 {
			t.Errorf("outages: %v", outages)
		}

		s.drain(leaving, "--surge-timeout=5s", "--evict-after-timeout").expectDrained()
	})
}

func TestSlackFromASurgeDoesNotLetAnotherPodOfTheBudgetGo(t *testing.T) {
	s := newScene(t, lab.Settings{})
	s.addBudgetOverAll(allAvailable())
	// The old pod stays for a while after its replacement is Ready, and the budget then allows one disruption.
	lingering := lab.Workload{Name: "web", Adjust: func(spec *appsv1.DeploymentSpec) { spec.MinReadySeconds = 6 }}
	leaving := s.populate(1, 1, lingering, lab.Workload{Name: "db", Adjust: recreate})

	drain := s.drain(leaving)
	drain.awaitOutput("surged:")
	if dips := s.report().Dips; len(dips) > 0 {
		t.Errorf("dips: %v", dips)
	}
	s.kubectl("delete", "pdb", "shared")

	drain.expectDrained("budget shared allows no disruption")
}
