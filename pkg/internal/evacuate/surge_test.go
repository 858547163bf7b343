package evacuate

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The annotations are a stored format: every later release must read them as this one does.
func TestReleaseRecordVersion1(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	before := w.pod("a").DeepCopy()
	w.release("a")
	if got, want := w.pod("a").Annotations["lifeboat/released"], `{"version":1,"hash":"abc","floor":1,"at":"2026-03-01T12:00:00Z"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	back := failed(w.pod("a"), noon)
	if got := back.Annotations["lifeboat/surge-failed"]; got != "2026-03-01T12:00:00Z" {
		t.Errorf("got %s", got)
	}
	back.OwnerReferences = append(back.OwnerReferences, before.OwnerReferences...)
	if got := tidied(back, w.viewOf(back).workloads["a"]); !equality.Semantic.DeepEqual(got, before) {
		t.Errorf("tidied to %+v", got.ObjectMeta)
	}
}

func TestOldPodServesUntilReplacementIsAvailable(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	w.spec().MinReadySeconds = 60
	// The old pod is itself not available yet, which must not lower the floor to zero.
	makeReady(w.pod("a"), noon)
	replacement := w.release("a")

	w.after(time.Second).expect(Wait)
	makeReady(replacement, noon.Add(5*time.Second))
	w.after(64 * time.Second).expect(Wait)
	w.after(65 * time.Second).expect(Stop)
}

func TestNodeThatOnlyWaitsHasNoClaimOnMaxSurge(t *testing.T) {
	w := newWorld(t, 1, "other", "leaving")
	w.expectOf("b", Release)
	w.draining.Insert("other")
	w.expect(Release, Wait)
}

func TestTimedOutSurgeGivesBackOnlyPodsWithoutAReadyReplacement(t *testing.T) {
	w := newWorld(t, 2, "leaving", "leaving")
	w.release("a")
	makeReady(w.release("b"), noon)
	w.after(surgeTimeout-time.Second).expect(Wait, Wait)
	w.after(surgeTimeout).expect(FallBack, Wait)

	*w.pod("a") = *failed(w.pod("a"), w.now)
	w.expect(Wait, Wait)
	adopt(w.pod("a"), "ReplicaSet")
	w.remove("new-a")
	w.expect(Stop, Stop)

	// Its budget has held it, and there may be room by now.
	w.remove("b")
	w.after(surgeTimeout + failureMemory).expect(Release)
}

func TestTimedOutSurgeIsUndoneIfTheMachineStays(t *testing.T) {
	w := newWorld(t, 1, "leaving", "leaving").byHand()
	w.release("a")
	w.after(surgeTimeout).expect(GiveUp, Wait)
	w.lessons["deployment"] = lesson{gaveUp: w.now}
	w.expect(Restore, Stay)
}

func TestPodIsNotGivenBackToAReplicaSetThatARolloutHasShrunk(t *testing.T) {
	w := newWorld(t, 1, "leaving", "other").byHand()
	w.remove(w.release("a").Name)
	*w.replicaSets[0].Spec.Replicas = 1
	w.order.CalledOff = noon
	w.after(UndoPatience - time.Second).expect(Wait)
	w.after(UndoPatience).expect(Stop)
}

func TestPodsThatAReplicaSetIsAboutToDeleteDoNotCount(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	makeReady(w.release("a"), noon)
	w.add("surplus", "spare")
	w.expect(Wait)
}

func TestCriticalPodGoesLastUnlessASiblingNeedsItsTurn(t *testing.T) {
	w := newWorld(t, 1, "leaving", "other")
	pod := w.pod("a")
	pod.Spec.Priority = new(int32(criticalPriority))
	makeReady(w.release("a"), noon)
	alone := w.viewOf(pod).next(pod)
	w.draining.Insert("other")
	if awaited := w.viewOf(pod).next(pod); alone.verb != Stop || !alone.last || awaited.verb != Stop || awaited.last {
		t.Errorf("got %+v, then %+v", alone, awaited)
	}
}

func refuse(pod *corev1.Pod, message string) {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
		TopologyKey: "zone", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
	}}}}
	pod.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message,
	}}
}

func (w *world) refuseCreation(message string) {
	w.replicaSets[0].Status.Conditions = []appsv1.ReplicaSetCondition{{
		Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: message,
	}}
}

func TestOnlyAReplacementThatCannotComeIsGivenUpOnEarly(t *testing.T) {
	const repelled, full = "1 node(s) didn't match pod anti-affinity rules", "2 Insufficient cpu, "
	scheduler := func(message string, zones ...string) change {
		return func(w *world, replacement *corev1.Pod) {
			refuse(replacement, message)
			for i, zone := range zones {
				w.nodes = append(w.nodes, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: []string{"leaving", "full"}[i], Labels: map[string]string{"zone": zone}}})
			}
		}
	}
	creation := func(message string) change {
		return func(w *world, replacement *corev1.Pod) { w.remove(replacement.Name); w.refuseCreation(message) }
	}
	for name, tc := range map[string]struct {
		change change
		want   Verb
	}{
		"no node":                          {scheduler("1 node(s) were unschedulable"), Wait},
		"its own anti-affinity":            {scheduler(repelled), FallBack},
		"a full node in a free zone":       {scheduler(full+repelled, "a", "b"), Wait},
		"a full node in a taken zone":      {scheduler(full+repelled, "a", "a"), FallBack},
		"only preemption is ruled out":     {scheduler("1 Too many pods. preemption: " + repelled), Wait},
		"another workload's anti-affinity": {scheduler("1 node(s) didn't satisfy existing pods anti-affinity rules"), Wait},
		"anti-affinity to another":         {func(_ *world, pod *corev1.Pod) { refuse(pod, repelled); pod.Labels["app"] = "other" }, Wait},
		"it is preempting":                 {func(_ *world, pod *corev1.Pod) { refuse(pod, repelled); pod.Status.NominatedNodeName = "n" }, Wait},
		"a hard spread":                    {scheduler("1 node(s) " + hardSpread), FallBack},
		"a spread, and a full node":        {scheduler(full + hardSpread), Wait},
		"a new node that has no zone yet":  {scheduler("1 node(s) " + missingLabel), Wait},
		"a full quota":                     {creation("exceeded quota: pods"), FallBack},
		"a refusal that no eviction mends": {creation("violates PodSecurity"), Wait},
		"a quota that has since made room": {func(w *world, _ *corev1.Pod) { w.refuseCreation("exceeded quota: pods") }, Wait},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, "leaving")
			tc.change(w, w.release("a"))
			w.expect(Wait)
			w.after(obstaclePatience - time.Second).expect(Wait)
			w.after(obstaclePatience).expect(tc.want)
		})
	}
}

func TestObstacleMustLastEvenIfTheReplacementHasLongBeenPending(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	replacement := w.release("a")
	for i, message := range []string{"no node", hardSpread, "no node", hardSpread} {
		refuse(replacement, message)
		w.after(time.Duration(i) * time.Minute).expect(Wait)
	}
	w.after(3*time.Minute + obstaclePatience).expect(FallBack)
}

func TestHardSpreadFallsBackOnePodAtATime(t *testing.T) {
	for message, second := range map[string]Verb{hardSpread: Restore, ownAntiAffinity: FallBack} {
		w := newWorld(t, 2, "leaving", "leaving")
		refuse(w.release("a"), message)
		refuse(w.release("b"), message)
		w.expect(Wait, Wait)
		w.after(obstaclePatience).expect(FallBack, second)
	}
}
