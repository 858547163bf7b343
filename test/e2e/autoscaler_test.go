package e2e

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

func TestClusterAutoscalerScalesDownWithNoDip(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	instance := s.populateStranger(1, lab.Workload{Name: "web"}, lab.Workload{Name: "three", Replicas: 3})
	s.startFunctions()

	s.must(s.ScaleDown(t.Context(), instance))

	s.expectNoDip()
	s.awaitNoHold(instance)
	s.expectNotTakenOver(instance)
}

func TestWhenClusterAutoscalerGivesUpAStartingMoveIsFinishedAndTheOthersUndone(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	instance := s.launch(s.Name, 1)[0]
	s.addDeployment(lab.Workload{Name: "slow", Replicas: 2, Adjust: all(gated, rolling(1, 0))})
	s.openGates("slow")
	s.populate(0, 1, lab.Workload{Name: "big", Adjust: filling})
	// The spare node is left with room for a small pod alone.
	s.must(s.Deploy(t.Context(), lab.Workload{Name: "filler", Adjust: filling}))
	big := s.podsOf("big")[0].UID
	s.startFunctions()

	if err := s.ScaleDown(t.Context(), instance); !errors.Is(err, lab.ErrGaveUp) {
		t.Fatalf("got %v", err)
	}

	s.await("only the move that has begun to go on", func() bool {
		released := s.released()
		return len(released) == 1 && released[0].Labels["app"] == "slow" && len(s.podsOf("big")) == 1
	})
	s.openGates("slow")
	s.awaitNoHold(instance)
	s.expectNoDip()
	left := s.podsOn(instance)
	if len(left) != 2 || !slices.ContainsFunc(left, func(pod corev1.Pod) bool { return pod.UID == big }) {
		t.Errorf("%d pods are left, want the big one and the one whose turn never came", len(left))
	}
}

func TestDaemonSetsPodOutlastsTheHeldPodsOfItsNode(t *testing.T) {
	s := newWebhookScene(t, lab.Settings{})
	instance := s.populateStranger(0, lab.Workload{Name: "web", Startup: 8 * time.Second})
	s.addDaemonSet(lab.Workload{Name: "dns"})
	s.launch(s.Name, 1)
	s.startFunctions()

	scaledDown := make(chan error, 1)
	go func() { scaledDown <- s.ScaleDown(t.Context(), instance) }()

	s.await("the held pod to be replaced", func() bool {
		var serving []string
		for _, pod := range s.podsOn(instance) {
			if pod.DeletionTimestamp == nil {
				serving = append(serving, pod.Labels["app"])
			}
		}
		if slices.Equal(serving, []string{"web"}) {
			t.Fatal("it has lost its node's DNS")
		}
		return !slices.Contains(serving, "web")
	})
	s.must(<-scaledDown)
	s.expectNoDip()
}
