package evacuate

import (
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestPauseHoldsReleasesEvictionsAndFallBacksButNotTheDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		arrange          func(*world)
		unpaused, paused Verb
	}{
		"a pod to surge":       {func(*world) {}, Release, Hold},
		"a pod to evict":       {func(w *world) { w.pod("a").Annotations[surgeAnnotation] = "false" }, Stop, Hold},
		"a replaced pod":       {func(w *world) { makeReady(w.release("a"), noon).Spec.NodeName = "spare" }, Stop, Hold},
		"a surge that is late": {func(w *world) { w.release("a"); w.after(surgeTimeout) }, FallBack, Hold},
		"the deadline":         {func(w *world) { w.goesIn(0) }, Delete, Delete},
		"a drain called off":   {func(w *world) { w.release("a"); w.byHand().order.CalledOff = noon }, Restore, Restore},
		"a replaced pod of a drain called off": {func(w *world) {
			makeReady(w.release("a"), noon).Spec.NodeName = "spare"
			w.byHand().order.CalledOff = noon
		}, Stop, Stay},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, "leaving")
			c.arrange(w)
			w.expect(c.unpaused)
			w.order.Paused = true
			w.expect(c.paused)
		})
	}
}

func TestTermsOfVersion1AreReadAndGoWithTheOtherMarks(t *testing.T) {
	const stored = `{"version":1,"cause":"spot","began":"2026-03-01T12:00:00Z","deadline":"2026-03-01T12:02:00Z","regardless":true,"urgent":true,"paused":true,"surgeTimeoutSeconds":600}`
	want := Terms{1, "spot", noon, noon.Add(2 * time.Minute), true, true, true, 600, nil}
	var node corev1.Node

	want.Declare(&node)

	if got, found := TermsOf(&node); node.Annotations["lifeboat/drain"] != stored || !found || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v from %v", got, node.Annotations)
	}
	if Reopen(&node); len(node.Annotations) > 0 {
		t.Errorf("left: %v", node.Annotations)
	}
}
