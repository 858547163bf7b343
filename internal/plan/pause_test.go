package plan

import "testing"

func TestPauseHoldsReleasesEvictionsAndFallBacksButNotTheDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		arrange          func(*world)
		unpaused, paused Verb
	}{
		"a pod to surge":       {func(*world) {}, Release, Blocked},
		"a pod to evict":       {func(w *world) { w.pod("a").Annotations[surgeAnnotation] = "false" }, Evict, Blocked},
		"a replaced pod":       {func(w *world) { makeReady(w.release("a"), noon).Spec.NodeName = "spare" }, Evict, Blocked},
		"a surge that is late": {func(w *world) { w.release("a"); w.after(surgeTimeout) }, FallBack, Blocked},
		"the deadline":         {func(w *world) { w.goesIn(0) }, Delete, Delete},
		"a drain called off":   {func(w *world) { w.release("a"); w.byHand().order.CalledOff = noon }, Restore, Restore},
		"a replaced pod of a drain called off": {func(w *world) {
			makeReady(w.release("a"), noon).Spec.NodeName = "spare"
			w.byHand().order.CalledOff = noon
		}, Evict, Unmovable},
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
