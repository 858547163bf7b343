package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

const holdAnnotation = "lifeboat/eviction-held"

// newWebhookScene has the webhook installed, and no other function running yet.
func newWebhookScene(t *testing.T, settings lab.Settings) *scene {
	t.Helper()
	settings.Cluster = "webhook: true, " + settings.Cluster
	s := newFleetScene(t, settings)
	s.must(s.StartWebhook(t.Context()))
	s.must(s.InstallConfinedWebhook(t.Context()))
	return s
}

// populateStranger fills a node whose instance was not given to lifeboat.
func (s *scene) populateStranger(spares int, workloads ...lab.Workload) (instance string) {
	s.t.Helper()
	s.Cloud.AddGroup(
		cloud.Group{Name: "strangers", Tags: map[string]string{"kubernetes.io/cluster/" + lab.ClusterName: "owned"}})
	instance = s.launch("strangers", 1)[0]
	s.populate(0, spares, workloads...)
	return instance
}

// kubectlDrain is the administrator's.
func (s *scene) kubectlDrain(instance string, flags ...string) *run {
	s.t.Helper()
	return s.command("kubectl",
		append([]string{"--kubeconfig", s.Kubeconfig, "drain", lab.NodeName(instance)}, flags...)...).
		start()
}

// evict asks once, as the administrator.
func (s *scene) evict(pod string) error {
	return s.Evict(s.t.Context(), s.Client.CoreV1().RESTClient(), pod).Error()
}

func (s *scene) expectHold(pod string) {
	s.t.Helper()
	if err := s.evict(pod); !lab.IsHeld(err) {
		s.t.Fatalf("the eviction of %s was not held: %v", pod, err)
	}
}

// awaitNoHold waits until the node and the pods show nothing of the webhook.
func (s *scene) awaitNoHold(instance string) {
	s.t.Helper()
	s.await("the holds to be tidied away", func() bool {
		return !metav1.HasLabel(s.node(instance).ObjectMeta, "lifeboat/leaving") && len(s.released()) == 0 &&
			!slices.ContainsFunc(s.pods(), func(pod corev1.Pod) bool { return pod.Annotations[holdAnnotation] != "" })
	})
}

func dipped(report witness.Report) (workloads []string) {
	for _, dip := range report.Dips {
		workloads = append(workloads, dip.Workload)
	}
	slices.Sort(workloads)
	return slices.Compact(workloads)
}

func TestKubectlDrainSurgesBehindTheWebhookOnAnyNode(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	s.Cloud.AddGroup(cloud.Group{Name: "strangers"})
	instance := s.launch("strangers", 1)[0]
	s.addRollout(lab.Workload{Name: "argo", Budget: maxUnavailable(0)}, `{"canary": {}}`, false)
	s.addStatefulSet(lab.Workload{Name: "db"})
	s.populate(0, 1,
		lab.Workload{Name: "web", Budget: minAvailable(1), Startup: 8 * time.Second},
		lab.Workload{Name: "three", Replicas: 3, Budget: maxUnavailable(0)},
		lab.Workload{Name: "waits", Adjust: annotated("karpenter.sh/do-not-disrupt", "true")},
		lab.Workload{Name: "anywhere", Adjust: tolerating("")},
		lab.Workload{Name: "alone", Adjust: recreate},
		lab.Workload{Name: "out", Adjust: annotated("lifeboat/webhook", "false")})
	s.startFunctions()

	s.kubectlDrain(instance).expectExit(0, "drained",
		"its replacement is being started; lifeboat holds the eviction until")

	report := s.expectGraceful()
	if got := dipped(report); !slices.Equal(got, []string{"alone", "db", "out"}) {
		t.Errorf("%v dipped, want only those that are not to be held", got)
	}
	s.awaitNoHold(instance)
	s.expectOnlyCordon(instance)
	s.expectNeverDetached(instance)
	s.expectMetrics(map[string]float64{"EvictionsHeld": 7, "WebhookErrors": 0})
}

func TestOnlyThePodsThatAreAskedForMove(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	instance := s.populate(1, 1, lab.Workload{Name: "web", Replicas: 2}, lab.Workload{Name: "other"})[0]
	other := s.podsOf("other")[0]
	s.startFunctions()

	s.kubectlDrain(instance, "--pod-selector=app=web").expectExit(0)

	s.expectNoDip()
	s.awaitNoHold(instance)
	if left := s.podsOn(instance); len(left) != 1 || left[0].ResourceVersion != other.ResourceVersion {
		t.Errorf("%d pods are left, want the other one as it was", len(left))
	}
}

func TestDryRunOfAnEvictionWritesNothing(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	instance := s.populate(1, 1, lab.Workload{Name: "web"})[0]
	s.kubectlDrain(instance, "--dry-run=server").expectExit(0, "its node is not being drained")
	s.must(s.Cordon(t.Context(), instance))

	s.kubectlDrain(instance, "--dry-run=server").expectExit(0, "lifeboat would hold this eviction")

	s.expectUnwritten(s.node(instance).ObjectMeta)
	s.expectUnwritten(s.podsOn(instance)[0].ObjectMeta)
	if s.jobsQueued() > 0 {
		t.Error("a job was queued")
	}
}

func TestEvictionsPassAtOnceWhereLifeboatMustNotAct(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		top     string
		prepare func(*scene)
	}{
		"in observe mode": {"mode: observe", func(*scene) {}},
		"in a namespace that has opted out": {"", func(s *scene) {
			s.kubectl("label", "namespace", s.Name, "lifeboat/webhook=false")
			s.await("the API server to heed the label", func() bool {
				return len(s.Evict(s.t.Context(), s.Client.CoreV1().RESTClient(), "none", "All").Warnings()) == 0
			})
		}},
		"if the hold cannot be recorded": {"", func(s *scene) { s.freeze("annotations") }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newWebhookScene(t, lab.Settings{Top: c.top})
			instance := s.populateStranger(1, lab.Workload{Name: "web"})
			c.prepare(s)
			s.must(s.Cordon(t.Context(), instance))

			s.must(s.evict(s.podsOf("web")[0].Name))

			s.expectOnlyCordon(instance)
		})
	}
}

func TestLifeboatsOwnDrainsAreNotHeld(t *testing.T) {
	t.Parallel()
	for name, drive := range map[string]driver{
		"hook": byHook,
		// The administrator is not exempt, as the functions are.
		"command": func(s *scene, instances ...string) func() {
			r := s.onBoth(append([]string{"drain"}, nodeNames(instances)...)...)
			return func() { r.expectExit(0) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newWebhookScene(t, lab.Settings{})
			drive(s, s.populate(1, 1, lab.Workload{Name: "web"})...)()

			s.expectNoDip()
			s.expectMetrics(map[string]float64{"EvictionsHeld": 0})
		})
	}
}

func TestPodThatCannotBeSurgedAfterAllIsLeftToItsDrainer(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	instance := s.populateStranger(1, lab.Workload{Name: "web"})
	s.limitPods(1)
	s.startFunctions()

	s.kubectlDrain(instance).expectExit(0, "lifeboat holds the eviction")

	s.expectGraceful()
	s.awaitEvent("", "SurgeFailed", "quota pods has no room")
	s.awaitNoHold(instance)
}

func TestStatusShowsAHeldEvictionAndUndoEndsIt(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	instance := s.populateStranger(0, lab.Workload{Name: "web"}, lab.Workload{Name: "other"})
	s.must(s.Cordon(t.Context(), instance))
	s.startFunctions()
	pod := s.podsOf("web")[0].Name
	s.expectHold(pod)

	s.await("status to name the cause", func() bool {
		d := s.statusOf(instance)
		return d.Stage == "holding" && d.Cause == "other-drainer" && len(d.Pods) == 1 && d.Pods[0].Released &&
			time.Until(d.Pods[0].HeldUntil) > 5*time.Minute && strings.Contains(d.Pods[0].Reason, "has no node to run on")
	})
	s.lifeboat("status").expectExit(0, "its eviction is held for")
	if err := s.evict(pod); !strings.Contains(fmt.Sprint(err), "`lifeboat status` says why") {
		t.Errorf("got %v", err)
	}

	s.lifeboat("undo", lab.NodeName(instance)).expectExit(0)
	s.awaitNoHold(instance)
	s.expectNoDip()
}

func TestSweepTakesUpAHoldWhoseJobWasLost(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	instance := s.populateStranger(1, lab.Workload{Name: "web"})
	s.must(s.Cordon(t.Context(), instance))
	s.Cloud.SetFailing("SendMessageBatch", true)
	s.expectHold(s.podsOf("web")[0].Name)
	s.Cloud.SetFailing("SendMessageBatch", false)

	s.startAll()

	s.await("the node to be empty", func() bool { return len(s.podsOn(instance)) == 0 })
	s.awaitNoHold(instance)
	s.expectNoDip()
}

func TestSpotNoticeEndsAHoldInTimeForThePodToStop(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	instance := s.populateStranger(0, lab.Workload{Name: "web", Grace: 20 * time.Second})
	s.kubectl("taint", "node", lab.NodeName(instance), "karpenter.sh/disrupted:NoSchedule")
	s.startFunctions()
	pod := s.podsOf("web")[0].Name
	s.expectHold(pod)

	gone := s.Cloud.Interrupt(instance, 65*time.Second)

	// A drainer that waits 10 s between tries must still leave the pod its 20 s, and 4 s of margin.
	want := gone.Add(-34 * time.Second)
	s.await("the hold to be cut short", func() bool {
		pods := s.statusOf(instance).Pods
		return len(pods) == 1 && pods[0].HeldUntil.Sub(want).Abs() <= time.Second
	})
	s.await("the eviction to pass", func() bool { return !lab.IsHeld(s.evict(pod)) })
	if early := time.Until(want); early > time.Second {
		t.Errorf("the hold ended %v early", early)
	}
	s.expectNotTakenOver(instance)
	s.expectNeverDetached(instance)
}

func TestHoldOutlastsTheSurgeTimeoutWhileThePodWaitsForItsTurn(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{SurgeTimeout: 40 * time.Second})
	instance := s.populateStranger(1,
		lab.Workload{Name: "web", Replicas: 4, Startup: 15 * time.Second, Adjust: rolling(1, 0)})
	s.startFunctions()

	s.kubectlDrain(instance).expectExit(0)

	s.expectNoDip()
	s.awaitNoHold(instance)
}

func TestPauseCoversItsGroupsNodesAndPauseAllTheCluster(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	ours := s.launch(s.Name, 1)[0]
	s.must(errors.Join(s.Deploy(t.Context(), lab.Workload{Name: "ours"}), s.Cordon(t.Context(), ours)))
	theirs := s.populateStranger(0, lab.Workload{Name: "theirs"})
	s.must(s.Cordon(t.Context(), theirs))
	pod := s.podsOf("theirs")[0].Name

	s.onAWS("pause", s.Name).expectExit(0)
	s.must(s.sweep())

	s.must(s.evict(s.podsOf("ours")[0].Name))
	s.expectHold(pod)
	s.startFunctions()
	s.awaitRelease(1)

	// No sweep runs, so it is the node's own job that gives way.
	s.onAWS("pause", "--all").expectExit(0, "paused")
	s.await("the eviction to pass", func() bool { return !lab.IsHeld(s.evict(pod)) })
	s.awaitNoHold(theirs)

	s.onAWS("resume", "--all").expectExit(0)
	s.must(s.sweep())
	s.expectOnlyCordon(ours, theirs)
}

func TestKarpenterIsToldOfAHoldUnlessAPolicyForbidsThat(t *testing.T) {
	const name = "karpenter.sh/do-not-disrupt"
	s := newWebhookScene(t, lab.Settings{})
	instance := s.populateStranger(0, lab.Workload{Name: "web"}, lab.Workload{Name: "other"},
		lab.Workload{Name: "own", Adjust: annotated(name, "true")})
	s.kubectl("taint", "node", lab.NodeName(instance), "karpenter.sh/disrupted:NoSchedule")
	expect := func(workload, pattern string) {
		t.Helper()
		s.expectHold(s.podsOf(workload)[0].Name)
		if got := s.podsOf(workload)[0].Annotations[name]; !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("%s has %q", workload, got)
		}
	}
	expect("other", `^\d{3}s$`)
	expect("own", `^true$`)
	s.forbid(`('`+name+`' in object.metadata.annotations) == ('`+name+`' in oldObject.metadata.annotations)`+
		` || object.metadata.labels.app != 'web'`, "ask first")
	s.awaitRefusal(s.Client, `{"metadata": {"annotations": {"`+name+`": "1s"}}}`)
	expect("web", `^$`)

	s.startFunctions()
	s.awaitRelease(3)
	s.kubectl("taint", "node", lab.NodeName(instance), "karpenter.sh/disrupted-")

	s.awaitNoHold(instance)
	s.expectNoDip()
	for _, pod := range s.podsOn(instance) {
		if _, has := pod.Annotations[name]; has != (pod.Labels["app"] == "own") {
			t.Errorf("%s is left with %v", pod.Name, pod.Annotations)
		}
	}
}
