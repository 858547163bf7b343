package plan

import (
	"slices"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
)

// The annotations are a stored format: every later release must read them as this one does.
func TestEachWayToReleaseAPodIsStoredAsBeforeAndCanBeUndone(t *testing.T) {
	const version2 = `{"version":2,"hash":"abc","floor":1,"replicas":1,"at":"2026-03-01T12:00:00Z"}`
	const version1 = `{"version":1,"hash":"abc","floor":1,"at":"2026-03-01T12:00:00Z"}`
	for i, want := range []string{version2, version2, version1} {
		w := newWorld(t, 1, "leaving")
		pod := w.pod("a")
		before := pod.DeepCopy()
		if ways := slices.Collect(w.plannerOf(pod).release(pod, "").Patches); i < len(ways) {
			*pod = *ways[i]
		} else {
			delete(pod.Labels, HashLabel)
			pod.Annotations["lifeboat/released"] = version1
			pod.OwnerReferences = []metav1.OwnerReference{appsOwner("Deployment", w.Deployments[0])}
		}
		if got := pod.Annotations["lifeboat/released"]; got != want || !IsReleased(pod) {
			t.Errorf("got %s, want %s", got, want)
		}
		back := w.fallenBack(pod)
		if got := back.Annotations["lifeboat/surge-failed"]; got != "2026-03-01T12:00:00Z" {
			t.Errorf("got %s", got)
		}
		if awaitsAdoption(back) != (want != version2) {
			t.Errorf("given back as %+v", back.ObjectMeta)
		} else if awaitsAdoption(back) {
			back.OwnerReferences = append(back.OwnerReferences, before.OwnerReferences...)
		}
		if got := tidied(back, w.plannerOf(back).workloads["a"]); !equality.Semantic.DeepEqual(got, before) {
			t.Errorf("tidied to %+v", got.ObjectMeta)
		}
	}
}

func TestTurnEndsWhenThePodIsToldToStop(t *testing.T) {
	w := newWorld(t, 1, "leaving", "leaving")
	makeReady(w.release("a"), noon)
	w.expect(Evict, Wait)
	w.terminate("a")
	w.expect(Wait, Release)
}

func TestPodThatNobodyIsMovingHasNoTurn(t *testing.T) {
	for name, idle := range map[string]func(*world){
		"paused":          func(w *world) { w.draining["other"] = mark.Drain{Moves: labels.Nothing()} },
		"not selected":    func(w *world) { w.draining["other"] = mark.Drain{Moves: labels.Set{"app": "db"}.AsSelector()} },
		"it asks to wait": func(w *world) { w.release("a"); w.pod("a").Annotations[waitAnnotation] = "true" },
		"its budget holds it": func(w *world) {
			makeReady(w.release("a"), noon)
			w.addPDB("greedy", policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(3))})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, "other", "leaving")
			w.drains("other")
			w.expectOf("b", Wait)
			idle(w)
			w.expectOf("b", Release)
		})
	}
}

func TestTurnsThatCannotFitAreAllTakenAtOnce(t *testing.T) {
	w := newWorld(t, 1, "leaving", "leaving", "leaving", "leaving")
	for _, pod := range w.Pods {
		makeReady(pod, pod.CreationTimestamp.Add(time.Minute))
	}
	w.goesIn(6*time.Minute).expect(Release, Wait, Wait, Wait)
	w.goesIn(5*time.Minute).expect(Release, Release, Release, Release)

	// A turn that takes long shows that the others will.
	w.goesIn(20 * time.Minute).release("a")
	w.after(3*time.Minute).expect(Wait, Wait, Wait, Wait)
	w.after(4*time.Minute).expect(Wait, Release, Release, Release)
}

func TestReplacementThatIsReadyAtTheTimeoutSeesOutMinReadySeconds(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	w.spec().MinReadySeconds = 60
	makeReady(w.release("a"), noon.Add(surgeTimeout-time.Second))
	w.after(surgeTimeout + 58*time.Second).expect(Wait)
	w.after(surgeTimeout + 59*time.Second).expect(Evict)
}

func TestSiblingsLateReplacementDoesNotCountAsThePodsOwn(t *testing.T) {
	w := newWorld(t, 1, "leaving", "leaving", "other")
	w.remove("a")
	late := w.add("late", "")
	own := w.after(time.Minute).release("b")
	makeReady(late, w.now)
	w.expectOf("b", Wait)
	makeReady(own, w.now)
	w.expectOf("b", Evict)
}

func TestSurgeGoesOnWithAReplicaSetThatWasOrphaned(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	replacement := w.release("a")
	w.Deployments, w.pod("a").OwnerReferences = nil, nil
	w.expect(Wait)
	makeReady(replacement, noon)
	w.expect(Evict)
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
	w.after(65 * time.Second).expect(Evict)
}

func TestNodeThatOnlyWaitsHasNoClaimOnMaxSurge(t *testing.T) {
	w := newWorld(t, 1, "other", "leaving")
	w.expectOf("b", Release)
	w.drains("other")
	w.expect(Release, Wait)
}

func TestTimedOutSurgeGivesBackOnlyPodsWithoutAReadyReplacement(t *testing.T) {
	w := newWorld(t, 2, "leaving", "leaving")
	w.release("a")
	makeReady(w.release("b"), noon)
	w.after(surgeTimeout-time.Second).expect(Wait, Wait)
	w.after(surgeTimeout).expect(FallBack, Wait)

	*w.pod("a") = *w.fallenBack(w.pod("a"))
	w.remove("new-a")
	w.expect(Evict, Evict)

	// Its budget has held it, and there may be room by now.
	w.remove("b")
	w.after(surgeTimeout + failureMemory).expect(Release)
}

func TestTimedOutSurgeIsUndoneIfTheMachineStays(t *testing.T) {
	w := newWorld(t, 1, "leaving", "leaving").byHand()
	w.release("a")
	w.after(surgeTimeout).expect(GiveUp, Wait)
	w.order.FailedSurges["deployment"] = FailedSurge{GaveUp: w.now}
	w.expect(Restore, Unmovable)
}

func TestPodIsNotGivenBackToAReplicaSetThatARolloutHasShrunk(t *testing.T) {
	w := newWorld(t, 1, "leaving", "other").byHand()
	w.remove(w.release("a").Name)
	*w.ReplicaSets[0].Spec.Replicas = 1
	w.order.CalledOff = noon
	w.after(UndoPatience - time.Second).expect(Wait)
	w.after(UndoPatience).expect(Evict)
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
	alone := w.plannerOf(pod).next(pod)
	w.drains("other")
	if awaited := w.plannerOf(pod).next(pod); alone.Verb != Evict || !alone.last || awaited.Verb != Evict || awaited.last {
		t.Errorf("got %+v, then %+v", alone, awaited)
	}
}
