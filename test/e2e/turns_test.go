package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func TestPodThatIsStoppingHoldsNoTurn(t *testing.T) {
	eitherWay(t, func(s *scene, drive driver) {
		leaving := s.populate(1, 1, lab.Workload{Name: "web", Replicas: 4, Shutdown: 25 * time.Second})
		s.expectForeseen(leaving, 4, "surge", "")
		await := drive(s, leaving...)

		s.await("two pods to be stopping at once", func() bool {
			return len(slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })) > 1
		})

		await()
		if peak := s.expectNoDip().Peak["web"]; peak != 5 {
			s.t.Errorf("web had at most %d pods that were not stopping, want 5", peak)
		}
	})
}

func TestTurnsThatCannotFitInTheNoticeAreTakenTogether(t *testing.T) {
	s := newScene(t, lab.Settings{DrainTimeout: 70 * time.Second})
	leaving := s.populate(1, 1,
		lab.Workload{Name: "web", Replicas: 6, Startup: 12 * time.Second, Grace: 15 * time.Second, Adjust: rolling(1, 0)})

	s.scaleIn(leaving...)

	s.expectNoDip()
}

// populateInTurn puts one of web's two pods on each of two nodes. The first one's is owed the Deployment's one turn.
func (s *scene) populateInTurn(nodes []string) []string {
	s.t.Helper()
	s.populate(0, 2, lab.Workload{Name: "web", Replicas: 2, Adjust: antiAffinity(corev1.LabelHostname)})
	if s.podsOn(nodes[0])[0].UID > s.podsOn(nodes[1])[0].UID {
		slices.Reverse(nodes)
	}
	return nodes
}

func TestPodOfAPausedGroupHoldsUpNoSibling(t *testing.T) {
	s := newScene(t, lab.Settings{})
	nodes := s.populateInTurn(s.launch(s.Name, 2))
	s.onAWS("pause", s.Name).expectExit(0)
	byHook(s, nodes[0])
	s.awaitEvent("", "DrainWaiting", "paused")

	s.drain(nodes[1:], "--timeout=90s").expectDrained()

	s.expectNoDip()
}

func TestPodThatTheSelectorLeavesOutHoldsUpNoSibling(t *testing.T) {
	s := newScene(t, lab.Settings{})
	nodes := s.populateInTurn(s.launch(s.Name, 2))
	s.addJob(lab.Workload{Name: "batch", Adjust: all(annotated("lifeboat/wait", "true"), pinnedTo(nodes[0]))})
	s.must(s.AwaitWhole(t.Context()))
	other := s.drain(nodes[:1], "--pod-selector=app=batch")
	other.awaitOutput("asks to be waited for")

	s.drain(nodes[1:], "--timeout=90s").expectDrained()

	other.kill()
	s.expectNoDip()
}
