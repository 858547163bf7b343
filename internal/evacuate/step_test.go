package evacuate

import (
	"errors"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestDoubtStopsEverythingButTheDeadline(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	w.release("a")
	w.pod("a").Annotations[releasedAnnotation] = `{"version":3}`
	w.after(time.Hour).expect(Hold)
	w.after(24*time.Hour - 30*time.Second).expect(Delete)

	pod := w.add("unread", "leaving")
	for now, want := range map[time.Time]Verb{noon: Wait, w.now: Delete} {
		if got := unsurveyed(w.order, pod, now, errors.New("timeout")).next(pod); got.verb != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestHeldPodIsForcedInTimeOnlyIfTheMachineGoes(t *testing.T) {
	w := recreating(newWorld(t, 1, "leaving")).goesIn(2 * time.Minute)
	pod := w.pod("a")
	pod.Annotations[waitAnnotation] = "true"

	w.after(85 * time.Second).expect(Hold)
	w.after(86 * time.Second).expect(Delete)
	for _, grace := range []int64{60, 120, 1 << 62} {
		pod.Spec.TerminationGracePeriodSeconds = &grace
		w.after(59 * time.Second).expect(Hold)
		w.after(60 * time.Second).expect(Delete)
	}
	w.order.Dead = true
	w.byHand().after(1000 * time.Hour).expect(Hold)
}

func TestHeldPodGetsItsReplacementBeforeItIsForced(t *testing.T) {
	for name, hold := range map[string]change{
		"it asks to wait":      annotated(waitAnnotation, "true"),
		"its budget is broken": func(w *world, _ *corev1.Pod) { w.addBrokenBudget() },
	} {
		t.Run(name, func(t *testing.T) {
			const forced = 30*time.Minute - 34*time.Second
			w := newWorld(t, 1, "leaving").goesIn(30 * time.Minute)
			hold(w, w.pod("a"))
			w.after(forced - surgeTimeout - time.Second).expect(Hold)
			w.after(forced - surgeTimeout).expect(Release)
			makeReady(w.release("a"), w.now)
			w.after(forced - time.Second).expect(Hold)
			w.after(forced).expect(Delete)
		})
	}
}

func TestWaitThatCannotEndIsNotWaitedOutIfTheMachineGoes(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	w.pod("a").Annotations[autoscalerAnnotation] = "false"
	w.expect(Hold)
	w.replicaSets[0].Spec.Template.Annotations = map[string]string{autoscalerAnnotation: "false"}
	w.expect(Release)
	makeReady(w.release("a"), noon)
	w.expect(Stop)
	w.byHand().expect(Hold)
}

func TestPodThatIsHeldOnceReleasedIsGivenBackOrKept(t *testing.T) {
	for want, hold := range map[Verb]change{
		Hold: annotated(waitAnnotation, "true"),
		Stay: func(w *world, _ *corev1.Pod) { w.addBrokenBudget() },
	} {
		w := newWorld(t, 1, "leaving").byHand()
		replacement := w.release("a")
		hold(w, w.pod("a"))
		w.expect(Restore)
		makeReady(replacement, noon)
		w.expect(want)
		w.order.CalledOff = noon
		w.after(time.Hour).expect(Stay)
	}
}

func TestPodsOfAnUnreachableNodeAreSurgedOrKept(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	adopt(w.add("b", "leaving"), "StatefulSet")
	w.pod("a").Status.Conditions, w.order.Unreachable = nil, true
	w.expect(Release, Hold)
}

func TestDaemonIsStoppedLastUnlessItWouldComeBackOrObjects(t *testing.T) {
	for name, tc := range map[string]struct {
		change change
		want   Verb
	}{
		"an ordinary one": {annotated(), Delete},
		"it tolerates every taint": {func(_ *world, pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		}, Skip},
		"it asks to wait":  {annotated(waitAnnotation, "true"), Skip},
		"it has opted out": {annotated(daemonEvictionAnnotation, "false"), Skip},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, "leaving")
			tc.change(w, adopt(w.pod("a"), "DaemonSet"))
			w.expect(Skip)
			w.order.StopsDaemons = true
			w.expect(tc.want)
		})
	}
}

func TestStoppingPodIsAwaitedOnlyForItsGracePeriod(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	w.terminate("a")
	w.after(31 * time.Second).expect(Wait)
	w.after(33 * time.Second).expect(Skip)

	w.order.SkipWaitForDeleteTimeout = time.Minute
	w.after(89 * time.Second).expect(Wait)
	w.after(91 * time.Second).expect(Skip)

	w.order.Dead = true
	w.after(0).expect(Skip)
}

func recreating(w *world) *world {
	w.spec().Strategy.Type = appsv1.RecreateDeploymentStrategyType
	return w
}

func TestLastReadyPodWaitsForASibling(t *testing.T) {
	w := recreating(newWorld(t, 1, "leaving", "leaving", "leaving"))
	w.expect(Stop, Stop, Hold)
	w.remove("a")
	w.remove("b")
	w.after(surgeTimeout-time.Second).expectOf("c", Hold)
	w.after(surgeTimeout).expectOf("c", Stop)

	sibling := w.after(0).add("new", "spare")
	w.expectOf("c", Hold)
	withClaim(corev1.ReadWriteOnce)(w, w.pod("c"))
	withClaim(corev1.ReadWriteOnce)(w, sibling)
	w.expectOf("c", Stop)
}

func TestSiblingsOnTwoNodesAgreeOnWhichWaits(t *testing.T) {
	w := recreating(newWorld(t, 1, "other", "leaving"))
	w.expectOf("b", Stop)
	// b's eviction may be on its way when the other node's drain begins.
	w.drains("other")
	w.expect(Hold, Hold)
	w.after(2*time.Second).expect(Stop, Hold)
}

func TestSlackFromASurgeIsNotForOtherPods(t *testing.T) {
	for _, tc := range []struct {
		spec policyv1.PodDisruptionBudgetSpec
		want [2]Verb
	}{
		{policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromString("100%"))}, [2]Verb{Hold, Hold}},
		{policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(2))}, [2]Verb{Stop, Hold}},
		{policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1))}, [2]Verb{Stop, Hold}},
		{policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromString("50%"))}, [2]Verb{Stop, Stop}},
	} {
		w := newWorld(t, 1, "leaving")
		w.addBudget("shared", tc.spec)
		adopt(makeReady(w.add("b", "leaving"), noon), "Database")
		adopt(makeReady(w.add("c", "leaving"), noon), "Cache")
		w.expect(Release, tc.want[0], tc.want[1])
		makeReady(w.release("a"), noon)
		w.expect(Stop, tc.want[0], tc.want[1])
	}
}

func TestOperatorsDrainReleasesNoPodThatCouldNeverBeEvicted(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	w.addBudget("greedy", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(2))})
	w.expect(Release)
	w.byHand().expect(Hold)
	w.addBudget("second", policyv1.PodDisruptionBudgetSpec{})
	w.expect(Stay)
	w.order.DisableEviction = true
	w.expect(Release)
}

func TestPodThatKeepsComingBackIsGivenUpOn(t *testing.T) {
	for machineGoes, want := range map[bool]Verb{true: Stop, false: Stay} {
		w := newWorld(t, 1, "leaving")
		if !machineGoes {
			w.byHand()
		}
		stray := makeReady(w.release("a"), noon)
		stray.Spec = corev1.PodSpec{NodeName: "leaving", Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
		w.after(handover).expect(Wait)
		w.expectOf(stray.Name, Stop)

		w.order.Returns["ReplicaSet"] = returnLimit
		w.expect(Stop)
		w.expectOf(stray.Name, want)
		w.order.Returns["ReplicaSet"]++
		w.expectOf(stray.Name, Stay)
	}
}

func TestReadyReplacementIsNotEvictedWhileAnotherDrainMayCountOnIt(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	stray := w.release("a")
	stray.Spec = corev1.PodSpec{NodeName: "just-marked", Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	w.expectOf(stray.Name, Stop)

	makeReady(stray, noon)
	w.expect(Stop)
	w.expectOf(stray.Name, Wait)

	w.drains("just-marked")
	w.after(handover).expect(Wait)
	w.expectOf(stray.Name, Stop)
}

func TestSickPodIsSurgedAfterASiblingThatItsBudgetHolds(t *testing.T) {
	w := newWorld(t, 1, "leaving", "leaving").byHand()
	w.addBudget("all", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromString("100%"))})
	w.pod("b").Status.Conditions = nil
	w.expect(Release, Wait)
	makeReady(w.release("a"), noon)
	w.expectOf("b", Release)
}
