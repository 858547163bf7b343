package plan

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
)

func TestDoubtStopsEverythingButTheDeadline(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	w.release("a")
	w.pod("a").Annotations[ReleasedAnnotation] = `{"version":3}`
	w.after(time.Hour).expect(Blocked)
	w.after(24*time.Hour - 30*time.Second).expect(Delete)

	pod := w.add("unread", "leaving")
	for now, want := range map[time.Time]Verb{noon: Wait, w.now: Delete} {
		if got := Next(Snapshot{Pods: []*corev1.Pod{pod}}, w.order, now)[0]; got.Verb != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestHeldPodIsForcedInTimeOnlyIfTheMachineGoes(t *testing.T) {
	w := recreating(newWorld(t, 1, "leaving")).goesIn(2 * time.Minute)
	pod := w.pod("a")
	pod.Annotations[waitAnnotation] = "true"

	w.after(85 * time.Second).expect(Blocked)
	w.after(86 * time.Second).expect(Delete)
	for _, grace := range []int64{60, 120, 1 << 62} {
		pod.Spec.TerminationGracePeriodSeconds = &grace
		w.after(59 * time.Second).expect(Blocked)
		w.after(60 * time.Second).expect(Delete)
	}
	w.order.Dead = true
	w.byHand().after(1000 * time.Hour).expect(Blocked)
}

func TestHeldPodGetsItsReplacementBeforeItIsForced(t *testing.T) {
	for name, hold := range map[string]change{
		"it asks to wait":      annotated(waitAnnotation, "true"),
		"its budget is broken": func(w *world, _ *corev1.Pod) { w.addBrokenPDB() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, "leaving").goesIn(30 * time.Minute)
			hold(w, w.pod("a"))
			w.after(forced - surgeTimeout - time.Second).expect(Blocked)
			w.after(forced - surgeTimeout).expect(Release)
			makeReady(w.release("a"), w.now)
			w.after(forced - time.Second).expect(Blocked)
			w.after(forced).expect(Delete)
		})
	}
}

func TestWaitThatCannotEndIsNotWaitedOutIfTheMachineGoes(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	w.pod("a").Annotations[autoscalerAnnotation] = "false"
	w.expect(Blocked)
	w.ReplicaSets[0].Spec.Template.Annotations = map[string]string{autoscalerAnnotation: "false"}
	w.expect(Release)
	makeReady(w.release("a"), noon)
	w.expect(Evict)
	w.byHand().expect(Blocked)
}

func TestPodThatIsHeldOnceReleasedIsGivenBackOrKept(t *testing.T) {
	for want, hold := range map[Verb]change{
		Blocked:   annotated(waitAnnotation, "true"),
		Unmovable: func(w *world, _ *corev1.Pod) { w.addBrokenPDB(); w.addPDB("second", allowingNone()) },
	} {
		w := newWorld(t, 1, "leaving").byHand()
		replacement := w.release("a")
		hold(w, w.pod("a"))
		w.expect(Restore)
		makeReady(replacement, noon)
		w.expect(want)
		w.order.CalledOff = noon
		w.after(time.Hour).expect(Unmovable)
	}
}

func TestPodsOfAnUnreachableNodeAreSurgedOrKept(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	adopt(w.add("b", "leaving"), "StatefulSet")
	w.pod("a").Status.Conditions, w.order.Silence = nil, time.Second
	w.expect(Release, Blocked)
}

func TestDaemonIsStoppedLastUnlessItWouldComeBackOrObjects(t *testing.T) {
	for name, tc := range map[string]struct {
		change change
		want   Verb
	}{
		"an ordinary one": {annotated(), Delete},
		"it tolerates every taint": {func(_ *world, pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}, Ignore},
		"it asks to wait":  {annotated(waitAnnotation, "true"), Ignore},
		"it has opted out": {annotated(daemonEvictionAnnotation, "false"), Ignore},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, "leaving")
			tc.change(w, adopt(w.pod("a"), "DaemonSet"))
			w.expect(Ignore)
			w.order.StopsDaemons = true
			w.expect(tc.want)
		})
	}
}

func TestStoppingPodIsAwaitedOnlyForItsGracePeriod(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	w.terminate("a")
	w.after(31 * time.Second).expect(Wait)
	w.after(33 * time.Second).expect(Ignore)

	w.order.SkipWaitForDeleteTimeout = time.Minute
	w.after(89 * time.Second).expect(Wait)
	w.after(91 * time.Second).expect(Ignore)

	w.order.Dead = true
	w.after(0).expect(Ignore)
}

func recreating(w *world) *world {
	w.spec().Strategy.Type = appsv1.RecreateDeploymentStrategyType
	return w
}

func TestLastReadyPodWaitsForASibling(t *testing.T) {
	w := recreating(newWorld(t, 1, "leaving", "leaving", "leaving"))
	w.expect(Evict, Evict, Blocked)
	w.remove("a")
	w.remove("b")
	w.after(surgeTimeout).expectOf("c", Blocked)

	sibling := w.after(0).add("new", "spare")
	w.expectOf("c", Blocked)
	withClaim(corev1.ReadWriteOnce)(w, w.pod("c"))
	withClaim(corev1.ReadWriteOnce)(w, sibling)
	w.expectOf("c", Evict)
}

func TestSiblingsOnTwoNodesAgreeOnWhichWaits(t *testing.T) {
	w := recreating(newWorld(t, 1, "other", "leaving"))
	w.expectOf("b", Evict)
	// b's eviction may be on its way when the other node's drain begins.
	w.drains("other")
	w.expect(Blocked, Blocked)
	w.after(time.Minute).expect(Blocked, Blocked)

	w.draining["leaving"] = mark.Drain{KeepsReady: []types.UID{"b"}}
	w.expect(Evict, Blocked)

	// With a sibling Ready elsewhere, b goes only once its drain has taken its word back.
	makeReady(w.add("c", "spare"), noon)
	w.expect(Evict, Wait)
	w.drains("leaving")
	w.expect(Evict, Evict)
}

func TestSlackFromASurgeIsNotForOtherPods(t *testing.T) {
	for _, tc := range []struct {
		spec policyv1.PodDisruptionBudgetSpec
		want [2]Verb
	}{
		{policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromString("100%"))}, [2]Verb{Blocked, Blocked}},
		{policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(2))}, [2]Verb{Evict, Blocked}},
		{policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1))}, [2]Verb{Evict, Blocked}},
		{policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromString("50%"))}, [2]Verb{Evict, Evict}},
	} {
		w := newWorld(t, 1, "leaving")
		w.addPDB("shared", tc.spec)
		adopt(makeReady(w.add("b", "leaving"), noon), "Database")
		adopt(makeReady(w.add("c", "leaving"), noon), "Cache")
		w.expect(Release, tc.want[0], tc.want[1])
		makeReady(w.release("a"), noon)
		w.expect(Evict, tc.want[0], tc.want[1])
	}
}

func TestOperatorsDrainReleasesNoPodThatCouldNeverBeEvicted(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	w.addPDB("greedy", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(2))})
	w.expect(Release)
	w.byHand().expect(Blocked)
	w.addPDB("second", policyv1.PodDisruptionBudgetSpec{})
	w.expect(Unmovable)
	w.order.DisableEviction = true
	w.expect(Release)
}

func TestPodThatKeepsComingBackIsGivenUpOn(t *testing.T) {
	for machineGoes, want := range map[bool]Verb{true: Evict, false: Unmovable} {
		w := newWorld(t, 1, "leaving")
		if !machineGoes {
			w.byHand()
		}
		landed := makeReady(w.release("a"), noon)
		landed.Spec = corev1.PodSpec{
			NodeName: "leaving", Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		}
		w.expect(Wait)
		w.expectOf(landed.Name, Release)

		w.order.Returns["ReplicaSet"] = returnLimit
		w.expect(Evict)
		w.remove("a")
		w.expectOf(landed.Name, want)
		w.order.Returns["ReplicaSet"]++
		w.expectOf(landed.Name, Unmovable)
	}
}

func TestReadyReplacementIsNotEvictedWhileAnotherDrainMayCountOnIt(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	landed := w.release("a")
	landed.Spec = corev1.PodSpec{
		NodeName: "just-marked", Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
	}
	w.expectOf(landed.Name, Evict)

	makeReady(landed, noon)
	w.expect(Evict)
	w.expectOf(landed.Name, Release)

	// No length of time makes it safe, since a read can be late by any.
	w.drains("just-marked")
	w.after(surgeTimeout - time.Second).expect(Wait)
	w.expectOf(landed.Name, Release)
}

func TestSickPodIsSurgedAfterASiblingThatItsBudgetHolds(t *testing.T) {
	w := newWorld(t, 1, "leaving", "leaving").byHand()
	w.addPDB("all", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromString("100%"))})
	w.pod("b").Status.Conditions = nil
	w.expect(Release, Wait)
	makeReady(w.release("a"), noon)
	w.expectOf("b", Release)
}
