package e2e

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func (s *scene) isFindable(instance string) bool {
	return s.node(instance).Labels["lifeboat/leaving"] != ""
}

func TestDrainOfOtherPodsKeepsAKilledDrainsPodFindable(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})
	killed := s.drain(leaving)
	s.awaitRelease(1)
	killed.kill()

	s.drain(leaving, "--pod-selector=app=other").expectExit(0, "Another drain has released a pod")

	if !s.isFindable(leaving[0]) {
		t.Error("the node has lost its label")
	}
	s.lifeboat("undo", lab.NodeName(leaving[0])).expectExit(0)
}

func TestDrainMarksItsNodeAgainWhenAnotherEnds(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})
	interrupted, second := s.drain(leaving), s.drain(leaving)
	second.awaitOutput("no node to run on")
	interrupted.awaitOutput("no node to run on")

	s.must(interrupted.Process.Signal(os.Interrupt))
	interrupted.expectExit(1)
	s.awaitRelease(1)
	// A pass that had read the node before it was reopened may have released the pod. The next one must mark the node,
	// well before the renewal of its lease would.
	soon, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	s.must(lab.Await(soon, "the node's label", func(context.Context) (bool, error) {
		return s.isFindable(leaving[0]), nil
	}))
	second.kill()

	if len(s.released()) > 0 && !s.isFindable(leaving[0]) {
		t.Error("a pod is released on a node with no label")
	}
	s.lifeboat("undo", lab.NodeName(leaving[0])).expectExit(0)
}

// It runs before the parallel tests, whose nodes --all would reopen.
func TestUndoAllFindsAPodOnAnUnmarkedNodeAndThenNothing(t *testing.T) {
	s := newSoleScene(t, lab.Settings{})
	s.populate(1, 0, lab.Workload{Name: "web", Startup: time.Millisecond})
	s.kubectl("cordon", s.pods()[0].Spec.NodeName)
	s.releaseAsVersion1(s.pods()[0])

	s.lifeboat("undo", "--all").expectExit(0)

	s.expectNoTrace()
	s.lifeboat("undo", "--all").expectExit(0, "No node has lifeboat's marks")
}

func TestNodeThatRegistersAgainIsCordonedAgain(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.launch(s.Name, 1)
		s.addJob(lab.Workload{Name: "batch", Adjust: annotated("lifeboat/wait", "true")})
		s.populate(0, 0)
		await := drive(s, leaving...)
		s.awaitEvent("", "DrainWaiting", "by lifeboat/wait")

		s.kubectl("delete", "node", lab.NodeName(leaving[0]))
		time.Sleep(11 * time.Second)
		s.must(s.Join(s.t.Context(), leaving[0]))

		s.await("the second cordon", func() bool { return s.node(leaving[0]).Spec.Unschedulable })
		s.patchPod(s.pods()[0].Name, `{"status": {"phase": "Succeeded"}}`, "status")
		await()
	})
}

func TestNodeThatWaitsForAWorkerKeepsItsLease(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := append(s.populate(1, 0, lab.Workload{Name: "web"}), s.launch(s.Name, 1)...)
	drain := s.drain(leaving, "--workers=1")
	lease := func() string { return s.node(leaving[1]).Annotations["lifeboat/lease-ends"] }
	s.await("the lease", func() bool { return lease() != "" })
	first := lease()

	s.await("its renewal", func() bool { return lease() > first })

	s.launch(s.Name, 1)
	drain.expectDrained()
}

func TestNodeThatIsUnreachableForAMomentLosesNoPod(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web", Budget: minAvailable(1), Shutdown: 15 * time.Second})
	s.patchNode(leaving[0], `{"metadata": {"annotations": {"lab/dead": "true"}}}`)
	s.patchNode(leaving[0], `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`, "status")

	await := byHook(s, leaving...)
	s.awaitEvent(lab.NodeName(leaving[0]), "DrainStarted", leaving[0])
	time.Sleep(2 * time.Second)
	s.patchNode(leaving[0], `{"metadata": {"annotations": {"lab/dead": null}}}`)

	await()
	if report := s.expectGraceful(); len(report.Orphaned) != 1 {
		t.Errorf("%v were released, want web", report.Orphaned)
	}
}

func TestSecondJobOfADrainRepeatsNoNews(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})
	s.Cloud.Interrupt(leaving[0], 2*time.Minute)
	s.startFunctions()
	s.awaitLog("the pods will not fit")
	// The job comes again as it was, and finds the pod released.
	time.Sleep(time.Second)
	s.Kill()
	s.await("the second forecast", func() bool { return strings.Count(s.log.String(), `msg="the pods will `) > 1 })
	s.launch(s.Name, 1)
	s.awaitLog("msg=finished")

	s.Cloud.ScaleIn(leaving...)
	s.awaitRetired(leaving...)
	s.awaitIdle()

	log := foresight{s, s.log.String()}
	log.says(0, "the pods will fit").says(1, "msg=finished")
	for _, reason := range []string{"DrainStarted", "Drained"} {
		events, err := s.Client.CoreV1().Events(corev1.NamespaceDefault).List(t.Context(),
			metav1.ListOptions{FieldSelector: "reason=" + reason + ",involvedObject.name=" + lab.NodeName(leaving[0])})
		if s.must(err); len(events.Items) != 1 {
			t.Errorf("the node has %d Events %s", len(events.Items), reason)
		}
	}
}
