package e2e

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

// populateHalfMovable has web, whose replacement will be Ready but not available for
// minutes, and stuck, whose replacements will find no node.
func (s *scene) populateHalfMovable() (leaving []string, stuck []corev1.Pod) {
	s.t.Helper()
	leaving = s.launchIn("a")
	s.populate(0, 1,
		lab.Workload{Name: "web", Budget: minAvailable(1), Adjust: func(spec *appsv1.DeploymentSpec) {
			spec.MinReadySeconds = 500
		}},
		lab.Workload{
			Name: "stuck", Replicas: 3, Budget: minAvailable(3),
			Adjust: all(rolling(2, 0), func(spec *appsv1.DeploymentSpec) {
				spec.Template.Spec.NodeSelector[corev1.LabelTopologyZone] = "a"
			}),
		})
	return leaving, s.podsOf("stuck")
}

func (s *scene) awaitHalfMoved() {
	s.t.Helper()
	s.awaitRelease(3)
	s.await("web's replacement", func() bool {
		pods := s.podsOf("web")
		return len(pods) == 2 && witness.Serves(&pods[0]) && witness.Serves(&pods[1])
	})
}

// expectSettled checks that web's move was finished, and that stuck's pods are as they were.
func (s *scene) expectSettled(instance string, stuck []corev1.Pod) {
	s.t.Helper()
	s.expectNoDip()
	if !slices.EqualFunc(s.podsOn(instance), stuck, func(a, b corev1.Pod) bool {
		a.ResourceVersion, a.ManagedFields = b.ResourceVersion, b.ManagedFields
		return equality.Semantic.DeepEqual(a.ObjectMeta, b.ObjectMeta)
	}) {
		s.t.Errorf("the node has %+v, want %+v", s.podsOn(instance), stuck)
	}
}

func TestInterruptedDrainSettlesEveryPodWithNoDip(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			leaving, stuck := s.populateHalfMovable()

			drain := s.drain(leaving, "-o=json")
			s.awaitHalfMoved()
			s.must(drain.Process.Signal(signal))

			report := drain.expectExit(1, "Left on "+lab.NodeName(leaving[0])+": "+s.Name+"/"+stuck[0].Name,
				"not finished on 1 of 1 nodes").report()
			got := report.byWorkload()
			if got["stuck"] != "surge/remaining" || got["web"] != "surge/surged" || report.Nodes[0].State != "incomplete" {
				t.Errorf("got %+v", report)
			}
			s.expectSettled(leaving[0], stuck)
			s.expectOnlyCordon(leaving...)
		})
	}
}

func TestDrainWithNoRoomIsUndoneAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	for flag, said := range map[string]string{
		"--timeout=8s": "timed out after 8s", "--surge-timeout=4s": "pass --evict-after-timeout",
	} {
		t.Run(flag, func(t *testing.T) {
			s := newScene(t, lab.Settings{})
			leaving := s.populate(1, 0, lab.Workload{Name: "web", Replicas: 2})

			s.drain(leaving, flag).expectExit(1, said, "Left on")

			if released := s.expectNoDip().Orphaned; len(released) != 1 {
				t.Errorf("released: %v, want one pod", released)
			}
			s.expectNoTrace()
			s.expectOnlyCordon(leaving...)
			s.awaitEvent("", "SurgeUndone", "Given back")

			s.launch(s.Name, 1)
			s.drain(leaving).expectDrained()
			s.expectNoDip()
		})
	}
}

func (s *scene) expectOpen(instance string) {
	s.t.Helper()
	if node := s.node(instance); node.Spec.Unschedulable || lab.MarksOf(node) != nil {
		s.t.Errorf("node %s: cordoned is %v, and its marks are %v", node.Name, node.Spec.Unschedulable, lab.MarksOf(node))
	}
}

func (r *run) kill() {
	r.s.t.Helper()
	r.s.must(r.Process.Kill())
	r.expectExit(-1)
}

func TestUndoCleansUpAfterAKilledDrain(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving, stuck := s.populateHalfMovable()
	node := lab.NodeName(leaving[0])
	drain := s.drain(leaving)
	s.awaitHalfMoved()
	drain.kill()

	for range 2 {
		s.lifeboat("undo", node).expectExit(0, "node/"+node+" uncordoned")
		s.expectSettled(leaving[0], stuck)
		s.expectOpen(leaving[0])
	}
	s.awaitEvent(node, "DrainUndone", "lifeboat undo")
}

// It runs before the parallel tests, whose nodes --all would reopen.
func TestUndoAllFindsTheNodesAndKeepsAnOperatorsCordon(t *testing.T) {
	s := newSoleScene(t, lab.Settings{})
	leaving := s.populate(2, 0, lab.Workload{Name: "web", Startup: time.Millisecond})
	s.kubectl("cordon", lab.NodeName(leaving[1]))
	drain := s.drain(leaving)
	s.awaitRelease(1)
	drain.kill()

	s.lifeboat("undo", "--all").expectExit(0)

	s.expectNoTrace()
	s.expectNoDip()
	s.expectOpen(leaving[0])
	s.expectOnlyCordon(leaving[1])
}

func TestKilledDrainIsResumedByTheNext(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web", Replicas: 2})
	drain := s.drain(leaving)
	s.awaitRelease(1)
	drain.kill()
	s.launch(s.Name, 1)

	s.drain(leaving).expectDrained("Pods: 2 surged")

	s.expectNoDip()
}

func TestKilledDrainHoldsUpAnotherNodeOnlyUntilItsLeaseEnds(t *testing.T) {
	s := newScene(t, lab.Settings{})
	nodes := s.populate(2, 0, lab.Workload{Name: "web", Replicas: 2, Adjust: antiAffinity(corev1.LabelHostname)})
	s.launch(s.Name, 1)
	// The first node's pod is owed the Deployment's one turn.
	if s.podsOn(nodes[0])[0].UID > s.podsOn(nodes[1])[0].UID {
		slices.Reverse(nodes)
	}
	s.patchNode(nodes[0], `{"metadata": {"labels": {"lifeboat/leaving": "draining"}}}`)

	drain := s.drain(nodes[1:])
	drain.awaitOutput("waits for its turn")
	s.patchNode(nodes[0],
		fmt.Sprintf(`{"metadata": {"annotations": {"lifeboat/lease-ends": %q}}}`, time.Now().Format(time.RFC3339)))

	drain.expectDrained()
	s.expectNoDip()
}

func TestPodThatCanBeNeitherGivenBackNorEvictedIsReportedAndStaysFindable(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 0, lab.Workload{Name: "web"})
	drain := s.drain(leaving)
	s.awaitRelease(1)
	s.addBudgetOverAll(minAvailable(2))
	s.launch(s.Name, 1)
	drain.awaitOutput("could not evict")

	s.must(drain.Process.Signal(os.Interrupt))

	drain.expectExit(1, "and still released", "lifeboat undo --all")
	if node := s.node(leaving[0]); node.Labels["lifeboat/leaving"] == "" {
		t.Errorf("the node has only the marks %v", lab.MarksOf(node))
	}
	s.kubectl("delete", "pdb", "shared")
	s.lifeboat("undo", lab.NodeName(leaving[0])).expectExit(0)
	s.expectNoDip()
	s.expectOpen(leaving[0])
}

func TestDrainOutlivesItsReader(t *testing.T) {
	s := newScene(t, lab.Settings{})
	leaving := s.populate(1, 1, lab.Workload{Name: "web"})
	reader, writer, err := os.Pipe()
	s.must(err)
	defer writer.Close()
	s.must(reader.Close())

	drain := s.prepare("lifeboat", "drain", lab.NodeName(leaving[0]))
	drain.Stdout, drain.instances = writer, leaving

	drain.start().expectDrained()
}
