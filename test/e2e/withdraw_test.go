package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

const withdrawnAnnotation, delayAnnotation = "lifeboat/withdrawn", "lifeboat/withdraw-delay"

// expose gives each workload a Service, and starts the witness anew.
func (s *scene) expose() {
	s.t.Helper()
	s.must(s.Expose(s.t.Context(), s.Name))
	s.watch()
}

func (s *scene) withdrawn() []corev1.Pod {
	s.t.Helper()
	return slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool { return pod.Annotations[withdrawnAnnotation] == "" })
}

func (s *scene) awaitWithdrawal() corev1.Pod {
	s.t.Helper()
	var found []corev1.Pod
	s.await("a withdrawal", func() bool { found = s.withdrawn(); return len(found) > 0 })
	return found[0]
}

// expectOutFor checks that each of a workload's pods had been out of its Services for so long when it was stopped.
func (s *scene) expectOutFor(report witness.Report, workload string, delay time.Duration) {
	s.t.Helper()
	stops := stopsOf(report, workload)
	if len(stops) == 0 {
		s.t.Errorf("no pod of %s was stopped", workload)
	}
	for _, stop := range stops {
		i := slices.IndexFunc(stop.Pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady
		})
		out := stop.At.Sub(stop.Pod.Status.Conditions[i].LastTransitionTime.Time)
		if stop.WasReady != (delay == 0) || out < delay {
			s.t.Errorf("pod %s was stopped with Ready %v for %v, want it out for %v", stop.Pod.Name, stop.WasReady, out, delay)
		}
	}
}

func TestReplacedPodLeavesItsServicesBeforeItIsToldToStop(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 1)
		s.addRollout(lab.Workload{Name: "argo", Replicas: 2, Budget: maxUnavailable(0)}, `{"canary": {}}`, false)
		s.must(s.Deploy(s.t.Context(),
			lab.Workload{Name: "web", Budget: minAvailable(1)},
			lab.Workload{Name: "three", Replicas: 3, Budget: maxUnavailable(0)},
			// kwok tries to make it Ready again within that time.
			lab.Workload{Name: "slow", Adjust: annotated(delayAnnotation, "12")},
			lab.Workload{Name: "off", Adjust: annotated(delayAnnotation, "0s")}))
		s.expose()
		s.populate(0, 1, lab.Workload{Name: "worker"})

		drive(s, leaving...)()

		report := s.expectNoDip()
		for workload, seconds := range map[string]time.Duration{
			"web": 3, "three": 3, "argo": 3, "slow": 12, "off": 0, "worker": 0,
		} {
			s.expectOutFor(report, workload, seconds*time.Second)
		}
	})
}

func TestWebhookRefusesAWithdrawnPodsEvictionUntilItsDelayIsOver(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{Top: "withdrawDelay: 12s"})
	instance := s.populateStranger(1, lab.Workload{Name: "web"})
	s.expose()
	s.startFunctions()

	drain := s.kubectlDrain(instance)
	s.expectHold(s.awaitWithdrawal().Name)

	drain.expectExit(0, "drained")
	s.expectOutFor(s.expectNoDip(), "web", 12*time.Second)
	s.awaitNoHold(instance)
}

func TestDrainThatIsCalledOffLeavesNoPodWithdrawn(t *testing.T) {
	t.Parallel()
	for name, callOff := range map[string]func(s *scene, drain *run, node string){
		"Ctrl-C": func(s *scene, drain *run, _ string) {
			s.must(drain.Process.Signal(os.Interrupt))
			drain.awaitEnd()
		},
		"undo": func(s *scene, drain *run, node string) {
			drain.kill()
			s.lifeboat("undo", node).expectExit(0)
		},
		"sweep": func(s *scene, drain *run, node string) {
			drain.kill()
			s.kubectl("annotate", "--overwrite", "node", node, "lifeboat/lease-ends="+longAgo)
			s.await("sweep to clear up", func() bool { s.must(s.sweep()); return len(s.released()) == 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFleetScene(t, lab.Settings{})
			leaving := s.populate(1, 1, lab.Workload{Name: "web", Adjust: annotated(delayAnnotation, "10s")})
			s.expose()
			drain := s.drain(leaving)
			s.awaitWithdrawal()

			callOff(s, drain, lab.NodeName(leaving[0]))

			s.expectNoTrace()
			s.expectOutFor(s.expectNoDip(), "web", 10*time.Second)
		})
	}
}

func TestCancelledRollLeavesNoPodWithdrawn(t *testing.T) {
	s := newFleetScene(t, lab.Settings{Top: "withdrawDelay: 15s"})
	old := s.fill(1)[0]
	s.expose()
	s.replenish()
	s.startAll()
	s.roll("--wait=false").expectExit(0)
	s.awaitWithdrawal()

	s.roll("--cancel").expectExit(0, "1 kept")

	s.await("the node to be open, and the pod gone", func() bool { return s.isOpen(old) && len(s.withdrawn()) == 0 })
	s.expectOutFor(s.expectNoDip(), "web0", 15*time.Second)
}

func TestWithdrawnPodServesAgainIfItsReplacementFails(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Adjust: annotated(delayAnnotation, "5m")})
	s.expose()
	drain := s.drain(leaving)
	old := s.awaitWithdrawal()
	if shown := s.statusOf(leaving[0]).Pods; len(shown) != 1 || shown[0].Next != "wait" || shown[0].Decision != "surge" {
		t.Errorf("status shows %+v", shown)
	}

	for _, pod := range s.podsOf("web") {
		if pod.UID != old.UID {
			s.makeUnready(pod.Name)
		}
	}

	s.awaitEvent("", "Reinstated", "short of available pods")
	s.await("the old pod to serve", func() bool { return witness.Serves(&s.podsOn(leaving[0])[0]) })
	s.must(drain.Process.Signal(os.Interrupt))
	drain.expectExit(1)
}

func TestPodWhoseEvictionIsRefusedIsNotWithdrawn(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})
	s.expose()
	drain := s.drain(leaving)
	s.awaitRelease(1)
	s.addBudgetOverAll(minAvailable(2))
	s.launch(s.Name, 1)

	drain.awaitOutput("could not withdraw")
	if pod := s.podsOn(leaving[0])[0]; !witness.Serves(&pod) {
		t.Errorf("the pod does not serve: %+v", pod.Status.Conditions)
	}

	s.kubectl("delete", "pdb", "shared")
	drain.expectDrained()
	s.expectOutFor(s.expectNoDip(), "web", 3*time.Second)
}

func TestWithoutTheRightOrThePolicyPodsStillMoveAndTheRiskIsTold(t *testing.T) {
	t.Parallel()
	s := newSceneOn(t, ownPlane(t), lab.Settings{})
	s.AddHook(s.Name)
	s.KeepsLogs = true
	s.must(s.Install())
	first := s.populate(1, 0, lab.Workload{Name: "web", Adjust: annotated(delayAnnotation, "14s")})
	second := s.launch(s.Name, 1)
	s.expose()

	s.kubectl("delete", "validatingadmissionpolicybinding", "lifeboat-withdrawn")
	s.drain(first).expectDrained("its kubelet has made it Ready again", "requests may fail")
	if stop := stopsOf(s.expectNoDip(), "web")[0]; stop.WasReady {
		t.Error("the pod was stopped while its kubelet had it Ready")
	}

	role, err := s.Client.RbacV1().ClusterRoles().Get(t.Context(), "lifeboat", metav1.GetOptions{})
	s.must(err)
	for i, rule := range role.Rules {
		if slices.Contains(rule.Resources, "pods/status") {
			role.Rules[i].Verbs = []string{"get"}
		}
	}
	_, err = s.Client.RbacV1().ClusterRoles().Update(t.Context(), role, metav1.UpdateOptions{})
	s.must(err)
	s.launch(s.Name, 1)
	s.scaleIn(second...)
	s.expectNoDip()
	s.await("the record", func() bool { s.sweepOnce(); return len(s.history().Drains) > 0 })
	s.onAWS("history").expectExit(0, "no dip, but requests may have failed", "pods/status")
	if said := s.onAWS("doctor").awaitEnd(); !strings.Contains(said, "lacks the right to patch pods/status") {
		t.Errorf("doctor says:\n%s", said)
	}
}

func TestNodeLeavesItsLoadBalancersOnceAllPodsBehindThemAreReplaced(t *testing.T) {
	s := newScene(t, lab.Settings{})
	const delay = 4 * time.Second
	leaving := s.populate(1, 1, lab.Workload{Name: "edge", Replicas: 2}, lab.Workload{Name: "late", Startup: 3 * delay})
	for _, app := range []string{"edge", "late"} {
		s.create(`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": %[1]q}, "spec": {"type": "LoadBalancer",
			"externalTrafficPolicy": "Local", "selector": {"app": %[1]q}, "ports": [{"port": 80}]}}`, app)
	}
	s.must(s.AwaitEndpoints(t.Context(), "late", 1, false))
	s.watch()

	drain := s.drain(leaving, "--withdraw-delay="+delay.String())

	s.await("the node's exclusion", func() bool { return s.isExcluded(leaving[0]) })
	excluded := time.Now()
	serving := slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool { return !witness.Serves(&pod) })
	if len(serving) != 6 {
		t.Errorf("%d pods serve as the node is excluded, want all three and their replacements", len(serving))
	}
	// That also finds the label gone again.
	drain.expectDrained()
	for _, stop := range s.expectNoDip().Stops {
		if stop.At.Sub(excluded) < delay {
			t.Errorf("pod %s was stopped %v after the node's exclusion", stop.Pod.Name, stop.At.Sub(excluded))
		}
	}
}
