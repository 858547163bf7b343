package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// An operator's way out at 3 a.m.: stop everything, then call the roll off.
func TestRollThatIsPausedAndCancelledLeavesNoCordonReleasedPodOrDetachedInstance(t *testing.T) {
	s := newFleetScene(t, lab.Settings{})
	old := s.rollUntilReleased()
	if shown := s.statusOf(old); shown.Cause != "roll" || shown.Regardless {
		t.Errorf("got %+v", shown)
	}

	s.onAWS("pause", "--all").expectExit(0)
	s.roll("--cancel").expectExit(0, "1 kept")

	s.expectSettledFleet(2)
	s.expectServing(old)
	if shown := s.statusOf(old); shown.Node != "" {
		t.Errorf("still shown: %+v", shown)
	}
}

// These are the steps of docs/switching.md, with a notice just before the stack goes.
// `undo --all` would reach other tests' nodes.
func TestRemovalInMidDrainLeavesNoMarkOrReleasedPod(t *testing.T) {
	s := newSoleScene(t, lab.Settings{})
	s.AddHook(s.Name)
	instance := s.populate(1, 0, lab.Workload{Name: "web"})[0]
	stack, destroy := context.WithCancel(t.Context())
	defer destroy()
	s.must(s.StartFunctions(stack))
	s.Cloud.Interrupt(instance, 2*time.Minute)
	s.await("the pod to be released", func() bool { return len(s.released()) == 1 })
	s.onAWS("pause", "--all").expectExit(0)
	s.Cloud.RemoveHooks(s.Name)
	destroy()

	s.lifeboat("undo", "--all").expectExit(0)
	s.onAWS("resume", "--all").expectExit(0)

	s.expectServing(instance)
	s.onBoth("status").expectExit(0, "No drain is under way")
	node := s.node(instance)
	for _, keys := range []map[string]string{node.Labels, node.Annotations, s.Cloud.Group(s.Name).OwnTags} {
		for key := range keys {
			if strings.HasPrefix(key, "lifeboat") {
				t.Errorf("%s was left", key)
			}
		}
	}
}
