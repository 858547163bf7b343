package plan

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// holding has the webhook hold the pods' evictions at noon, on a node that lifeboat does not drain.
func (w *world) holding(pods ...string) *world {
	w.order = w.order.ForHeldPods(&corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}, noon)
	clear(w.draining)
	for _, name := range pods {
		// This is the stored format.
		w.pod(name).Annotations["lifeboat/eviction-held"] = "2026-03-01T12:00:00Z/2026-03-01T12:10:00Z"
	}
	return w
}

func TestOnlyHeldPodsMoveAndTheyShareTheirTurnsAcrossNodes(t *testing.T) {
	w := newWorld(t, 1, "one", "one", "two").holding("b", "c")
	w.expect(Ignore, Release, Wait)

	makeReady(w.release("b"), noon).Spec.NodeName = "spare"
	w.expect(Ignore, Evict, Wait)

	w.terminate("b")
	w.expect(Ignore, Ignore, Release)
}

func TestHeldPodWaitsForTheQuotaThatASiblingOnAnotherNodeIsGivingUp(t *testing.T) {
	w := newWorld(t, 1, "one", "two").holding("a", "b")
	makeReady(w.release("a"), noon).Spec.NodeName = "spare"
	w.terminate("a")
	w.remove(w.release("b").Name)
	w.refuseCreation("exceeded quota: pods")

	w.take("b", Restore)
	w.expect(Ignore, Wait)

	w.remove("a")
	w.expectOf("b", Release)
}

func TestHoldOfAPodThatCannotBeSurgedEndsAndIsThenForgotten(t *testing.T) {
	w := newWorld(t, 1, "one").holding("a")
	w.spec().Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}

	w.after(5*time.Second).take("a", EndHold)
	w.expect(Wait)
	w.after(64 * time.Second).expect(Wait)
	w.after(65*time.Second).take("a", Tidy)
	w.expect(Ignore)
}

func TestSurgeThatOutlastsItsHoldIsUndoneWithNoEviction(t *testing.T) {
	w := newWorld(t, 1, "one").holding("a")
	w.release("a")

	w.after(surgeTimeout).take("a", FallBack)
	w.expect(Wait)
	w.after(surgeTimeout+holdMemory).take("a", Tidy)
	if left := w.pod("a").Annotations; len(left) > 0 {
		t.Errorf("it still has %v", left)
	}
}

func TestReopenedNodeFinishesOnlyTheMovesWhoseReplacementIsStarting(t *testing.T) {
	w := newWorld(t, 2, "one", "one", "one").holding("a", "b", "c")
	starting := w.release("a")
	w.release("b")
	w.order.other.hasReopened = true
	w.expect(Restore, Restore, Tidy)

	starting.Spec.NodeName = "spare"
	w.expect(Restore, Wait, Tidy)

	starting.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 1}}
	w.expect(Restore, Restore, Tidy)
}

func TestRequestToWaitCountsAgainOnceAHoldHasEnded(t *testing.T) {
	w := newWorld(t, 1, "leaving").holding("a").byHand()
	w.pod("a").Annotations[waitAnnotation] = "true"
	w.expect(Release)
	w.after(surgeTimeout).expect(Blocked)
}

func TestHoldEndsOneRetryBeforeAnyForcedTime(t *testing.T) {
	pod := newWorld(t, 1, "one").holding("a").pod("a")
	spot := terms.Notice{At: noon, Deadline: noon.Add(2 * time.Minute)}
	own := func(node *corev1.Node) {
		mark.Cordon(mark.Draining, noon)(node)
		mark.Enter(terms.Entries{{Cause: terms.Spot, Notice: spot}}, 0, noon)(node)
	}
	for name, c := range map[string]struct {
		change mark.Mark
		now    time.Time
		want   time.Duration
	}{
		"no notice":                {mark.Hold(noon), noon, surgeTimeout},
		"another drainer's spot":   {mark.Reclaim(spot), noon, 76 * time.Second},
		"lifeboat's own":           {own, noon, 76 * time.Second},
		"a notice it has outlived": {mark.Reclaim(spot), noon.Add(time.Hour), surgeTimeout},
	} {
		node := &corev1.Node{}
		if c.change(node); HoldEnds(pod, node, c.now).Sub(noon) != c.want {
			t.Errorf("%s: got %v, want %v", name, HoldEnds(pod, node, c.now).Sub(noon), c.want)
		}
	}
}

func TestConsentReachesOnlyThePodsOfItsEntry(t *testing.T) {
	w := newWorld(t, 3, "leaving", "leaving", "leaving")
	for _, pod := range w.Pods {
		pod.Annotations[waitAnnotation] = "true"
	}
	w.pod("b").Labels["team"] = "blue"
	w.pod("c").Annotations[HoldAnnotation] = Hold{noon, noon.Add(surgeTimeout)}.String()
	operator := terms.Entry{Cause: terms.Manual, PodSelector: "team=blue", Consent: terms.Consent{IgnoreWaits: true}}
	w.order.Terms = terms.Of(noon, w.order.Entries.With(operator)...)

	w.expect(Blocked, Release, Release)
}

func (w *world) expectHoldUntil(pod string, want time.Duration) {
	w.t.Helper()
	if got := HoldOf(w.pod(pod)).Ends.Sub(noon); got != want {
		w.t.Errorf("pod %s is held until %v, want %v", pod, got, want)
	}
}

func TestHoldsClockStartsWithThePodsTurn(t *testing.T) {
	w := newWorld(t, 1, "one", "one", "one").holding("a", "b", "c")
	replacement := w.release("a")
	replacement.Spec.NodeName = "spare"
	w.after(4*time.Minute).expect(Wait, Wait, Wait)

	w.after(6*time.Minute).take("b", Retime)
	w.take("c", Retime)
	w.expect(Wait, Wait, Wait)
	w.expectHoldUntil("a", surgeTimeout)
	w.expectHoldUntil("c", 6*time.Minute+surgeTimeout)

	makeReady(replacement, w.after(9*time.Minute).now)
	w.terminate("a")
	w.take("b", Release)
	w.expectHoldUntil("b", 9*time.Minute+surgeTimeout)
}

func TestPauseEndsAHoldAndProlongsNone(t *testing.T) {
	w := newWorld(t, 1, "one", "one").holding("a", "b")
	w.release("a")
	w.order.Paused = true

	w.after(6*time.Minute).take("a", Retime)
	w.take("b", Retime)

	w.expectHoldUntil("a", 6*time.Minute)
	w.expectHoldUntil("b", 6*time.Minute)
}

func managedNode() *corev1.Node {
	node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}
	node.Labels = map[string]string{"eks.amazonaws.com/nodegroup": "workers"}
	mark.Hold(noon)(node)
	return node
}

func TestAllHoldsOnAManagedNodeGroupsNodeEndWithinItsTime(t *testing.T) {
	const limit = 13*time.Minute + 16*time.Second
	w, node := newWorld(t, 1, "one", "one", "one").holding("a", "b", "c"), managedNode()
	w.order = w.order.ForHeldPods(node, noon)
	w.release("a").Spec.NodeName = "spare"
	w.after(3*time.Minute).expect(Wait, Wait, Wait)

	// Turns of this length would not fit.
	w.after(6*time.Minute).take("b", Release)
	w.expectHoldUntil("b", limit)

	later := noon.Add(12 * time.Minute)
	mark.EndHolding(true)(node)
	mark.Hold(later)(node)
	if got := HoldEnds(Hold{later, later.Add(surgeTimeout)}.On(w.pod("c")), node, later).Sub(noon); got != limit {
		t.Errorf("a hold that follows the others ends at %v", got)
	}
	if mark.EndHolding(false)(node); len(node.Annotations) > 0 {
		t.Errorf("the empty node has %v", node.Annotations)
	}
}

func TestManagedNodeGroupsTimeBindsNoOtherDrain(t *testing.T) {
	later := noon.Add(12 * time.Minute)
	pod := Hold{later, later.Add(surgeTimeout)}.On(newWorld(t, 1, "one").pod("a"))
	for _, taint := range []corev1.Taint{
		{Key: "ToBeDeletedByClusterAutoscaler"}, {Key: corev1.TaintNodeUnschedulable, TimeAdded: new(metav1.NewTime(later))},
	} {
		node := managedNode()
		if node.Spec.Taints = []corev1.Taint{taint}; HoldEnds(pod, node, later).Sub(later) != surgeTimeout {
			t.Errorf("with %s, the hold ends at %v", taint.Key, HoldEnds(pod, node, later))
		}
	}
}

func TestWhatKarpenterIsToldEndsWithTheHoldAndSparesAnOwnersValue(t *testing.T) {
	disrupted := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "karpenter.sh/disrupted"}}}}
	w, hold := newWorld(t, 1, "one", "one").holding(), Hold{noon, noon.Add(surgeTimeout)}
	w.pod("b").Annotations[KarpenterAnnotation] = "300s"
	if got := hold.Beginnings(w.pod("a"), disrupted); len(got) != 1 {
		t.Error("it is written on a pod that has not started")
	}
	for _, pod := range w.Pods {
		pod.Status.StartTime = new(metav1.NewTime(noon.Add(-time.Hour)))
		if got := hold.Beginnings(pod, &corev1.Node{}); len(got) != 1 {
			t.Error("it is written on another drainer's node")
		}
		*pod = *hold.Beginnings(pod, disrupted)[0]
	}
	expect := func(own string) {
		t.Helper()
		if a, b := w.pod("a").Annotations, w.pod("b").Annotations; a[KarpenterAnnotation] != own ||
			b[KarpenterAnnotation] != "300s" || asksKarpenterToWait(w.pod("a"), w.now) {
			t.Errorf("got %v and %v, want %q and the owner's", a, b, own)
		}
	}
	expect("4200s")

	w.after(6*time.Minute).take("a", Release)
	w.take("b", Retime)
	expect("4560s")

	w.order.other.hasReopened = true
	w.take("a", Restore)
	w.take("a", Tidy)
	w.take("b", Tidy)
	expect("")
}
