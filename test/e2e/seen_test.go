package e2e

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// expectRecord checks what history says of a workload, once the drain has ended.
func (s *scene) expectRecord(workload string, texts ...string) {
	s.t.Helper()
	s.await("the drain's record", func() bool { return len(s.history().Drains) > 0 })
	s.onAWS("history", "--workload", s.Name+"/"+workload).expectExit(0, texts...)
}

// addGated has pods that are Ready only once openGates has been called.
func (s *scene) addGated(name string) {
	s.t.Helper()
	s.addDeployment(lab.Workload{Name: name, Adjust: gated})
	s.await("the pod to be let through its gate", func() bool {
		s.openGates(name)
		return witness.Serves(&s.podsOf(name)[0])
	})
}

func (s *scene) awaitReleased() corev1.Pod {
	s.t.Helper()
	s.await("a pod to be released", func() bool { return len(s.released()) > 0 })
	return s.released()[0]
}

// waitingJob keeps a drain going until its pod is deleted.
var waitingJob = lab.Workload{Name: "report", Adjust: annotated("lifeboat/wait", "true")}

func TestRecordHasTheDipOfAReleasedPodThatSomeoneElseDeletes(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.addGated("web")
	s.populate(0, 1)
	byHook(s, leaving...)

	s.kubectl("delete", "pod", s.awaitReleased().Name, "--wait=false")

	s.expectRecord("web", "1 ended", "down to 0 of 1 Ready", "was deleted, and not by this drain")
}

func TestDrainByHandEndsWithTheRecord(t *testing.T) {
	s := newBareScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"}, lab.Workload{Name: "alone", Adjust: recreate})

	run := s.drain(leaving, "-o=json").
		expectExit(0, "(manual) drained in", "/alone  1 evicted  down to 0 of 1 Ready", "/web    1 surged   no dip")

	var printed struct {
		Nodes []struct{ Record witness.Record }
	}
	s.must(json.Unmarshal([]byte(run.stdout.String()), &printed))
	record := printed.Nodes[0].Record
	if tally, findings := s.report().Check([]witness.Record{record}); tally != (witness.Tally{Records: 1, Accounts: 2}) ||
		findings != nil {
		t.Errorf("%v: %v", tally, findings)
	}
	// The check itself has to notice a record that hides the dip.
	record.Workloads[0].FewestReady, record.Workloads[0].ShortFrom = 1, time.Time{}
	if _, findings := s.report().Check([]witness.Record{record}); findings == nil {
		t.Error("a false record has passed")
	}
}

func TestRecordHasAReplacementThatIsPreemptedInALaterInvocationAndNoScaleDown(t *testing.T) {
	// With so short a heartbeat, an invocation lasts ten seconds.
	s := newRecordedScene(t, lab.Settings{HeartbeatTimeout: time.Minute})
	s.kubectl("create", "priorityclass", s.Name, "--value=1000")
	leaving := s.launch(s.Name, 1)
	s.addJob(waitingJob)
	s.populate(0, 1, lab.Workload{Name: "web", Adjust: filling}, lab.Workload{Name: "shrinks", Replicas: 2})
	byHook(s, leaving...)
	s.await("the others to have moved", func() bool { return len(s.podsOn(leaving[0])) == 1 })
	time.Sleep(topology.UrgentDrain().Work)

	s.edits["shrinks"]++
	s.kubectl("scale", "deployment/shrinks", "--replicas=1")
	s.addDeployment(lab.Workload{Name: "urgent", Adjust: all(filling, func(spec *appsv1.DeploymentSpec) {
		spec.Template.Spec.PriorityClassName = s.Name
	})})
	s.await("the preemption", func() bool { return witness.Serves(&s.podsOf("urgent")[0]) })
	s.kubectl("delete", "job", waitingJob.Name)

	s.expectRecord("web", "1 surged", "down to 0 of 1 Ready")
	s.expectRecord("shrinks", "2 surged  no dip")
}

func TestRecordHasTheEvictionsThatTheWebhookLetsThrough(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{Cluster: "webhook: true"})
	s.must(errors.Join(s.StartWebhook(t.Context()), s.InstallConfinedWebhook(t.Context())))
	instance := s.launch(s.Name, 1)[0]
	s.addGated("web")
	s.populate(0, 1, lab.Workload{Name: "alone", Adjust: recreate, Shutdown: 3 * time.Second, Startup: time.Minute})
	drain := s.kubectlDrain(instance)
	s.await("the pod that was let through to have gone", func() bool { return len(s.podsOn(instance)) == 1 })
	s.startFunctions()
	s.awaitReleased()

	s.Webhook.Close()
	drain.expectExit(0)

	s.expectRecord("web", "down to 0 of 1 Ready", "was evicted, and not by this drain")
	s.expectRecord("alone", "1 ended", "down to 0 of 1 Ready")
}

func TestHistoryShowsADrainUnderWayAndACrashErasesNothing(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{})
	leaving := s.launch(s.Name, 1)
	s.addJob(waitingJob)
	s.populate(0, 1, lab.Workload{Name: "alone", Adjust: recreate})
	byHook(s, leaving...)
	s.await("history to show the end of the dip", func() bool {
		return strings.Contains(s.onAWS("history").expectExit(0).output(), "short for")
	})
	s.onAWS("history").expectExit(0, "No such drain has ended", "under way", "its machine goes by", "no dip so far")
	if got := s.history(); len(got.Drains) > 0 || len(got.UnderWay) != 1 || got.UnderWay[0].Outcome != "under-way" {
		t.Errorf("got %+v", got)
	}

	s.Kill()
	s.kubectl("delete", "job", waitingJob.Name)

	s.expectRecord("alone", "drained in", "1 evicted", "down to 0 of 1 Ready", "lifeboat did not see all of it after")
	if got := s.history(); len(got.Drains) != 1 || len(got.UnderWay) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestReceiversAreWarnedOnceAndInTime(t *testing.T) {
	s := newRecordedScene(t, lab.Settings{Top: pagerSetting, HeartbeatTimeout: time.Minute})
	pager, instance := s.addInbox("lifeboat/receiver"), s.launch(s.Name, 1)[0]
	s.addStatefulSet(lab.Workload{Name: "pg", Adjust: s.addLocalVolume(instance)})
	s.addGated("broken")
	s.addJob(waitingJob)
	s.populate(0, 0, lab.Workload{Name: "big", Adjust: filling}, lab.Workload{Name: "web"},
		lab.Workload{Name: "guarded", Adjust: recreate, Budget: minAvailable(1)})
	s.populate(1, 0, lab.Workload{Name: "squatter", Adjust: filling})
	s.must(s.StartSweeps(t.Context()))

	byHook(s, instance)
	s.await("a replacement to run", func() bool {
		pods := slices.DeleteFunc(s.podsOf("broken"), func(pod corev1.Pod) bool {
			return pod.Spec.NodeName == lab.NodeName(instance) || pod.Status.Phase != corev1.PodRunning
		})
		for _, pod := range pods {
			s.patchPod(pod.Name, `{"status": {"containerStatuses": [{"name": "app", "image": "app", "imageID": "",
				"ready": false, "restartCount": 0, "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}}`, "status")
		}
		return len(pods) > 0
	})

	warnings := []string{"unless you add a node", "unless you mend what keeps its", "unless you mend budget guarded"}
	for _, text := range append(warnings, "will lose local volume") {
		s.awaitMessage(pager, text)
	}
	s.lifeboat("status").expectExit(0, append(warnings, "it will be stopped at 20", "; stopped by ")...)
	s.onAWS("history").expectExit(0, append(warnings, "under way", "will lose local volume")...)
	time.Sleep(2 * topology.UrgentDrain().Work)
	var told []string
	for _, message := range pager.received() {
		for _, drain := range message.UnderWay {
			for _, w := range drain.Workloads {
				told = append(told, w.Name)
			}
		}
	}
	if slices.Sort(told); !slices.Equal(told, []string{"big", "broken", "guarded"}) {
		t.Errorf("the warnings were of %v", told)
	}
	for _, stop := range s.report().Stops {
		if app := witness.WorkloadOf(stop.Pod); app != "web" && app != "pg" {
			t.Errorf("%s was stopped", stop.Pod.Name)
		}
	}
	s.kubectl("delete", "deployments", "--all", "--cascade=foreground")
}
