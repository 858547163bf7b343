package evacuate

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

func expectStep(t *testing.T, s situation, order Order, now time.Time, want verb) {
	t.Helper()
	if got := s.next(order, now); got.verb != want {
		t.Errorf("at %v: got %+v, want %s", now.Sub(noon), got, want)
	}
}

// afterRelease releases a workload's pod, and adds the replacement that its ReplicaSet would.
func afterRelease(t *testing.T, w *workload, i int, now time.Time) (_ situation, replacement *corev1.Pod) {
	t.Helper()
	pod, err := released(w.pods[i], w, now)
	if err != nil {
		t.Fatal(err)
	}
	replacement = pendingPod("new-"+string(pod.UID), "spare")
	w.pods[i] = pod
	w.pods = append(w.pods, replacement)
	return situation{pod: pod, workload: w}, replacement
}

// The annotation is a stored format: every later release must read it as this one does.
func TestReleaseRecordVersion1(t *testing.T) {
	s, _ := afterRelease(t, newWorkload(1, readyPod("a", "leaving")), 0, noon)
	if got, want := s.pod.Annotations["lifeboat/released"], `{"version":1,"hash":"abc","floor":1,"at":"2026-03-01T12:00:00Z"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if back, err := restored(s.pod, noon); err != nil || back.Labels[hashLabel] != "abc" || isReleased(back) {
		t.Errorf("restored to %v, %v", back, err)
	}
}

func TestOldPodServesUntilReplacementIsAvailable(t *testing.T) {
	// The old pod is itself not available yet, which must not lower the floor to zero.
	w := newWorkload(1, makeReady(pendingPod("a", "leaving"), noon))
	w.deployment.Spec.MinReadySeconds = 60
	s, replacement := afterRelease(t, w, 0, noon)

	expectStep(t, s, relaxed, noon.Add(time.Second), waitForPod)
	makeReady(replacement, noon.Add(5*time.Second))
	expectStep(t, s, relaxed, noon.Add(64*time.Second), waitForPod)
	expectStep(t, s, relaxed, noon.Add(65*time.Second), evictPod)
}

func TestReleasedPodGoesWhenItsDeploymentIsScaledToZero(t *testing.T) {
	s, _ := afterRelease(t, newWorkload(1, readyPod("a", "leaving")), 0, noon)
	s.workload.deployment.Spec.Replicas = new(int32(0))
	expectStep(t, s, relaxed, noon, evictPod)
}

func TestTimedOutSurgeRestoresOnlyPodsWithoutAReadyReplacement(t *testing.T) {
	w := newWorkload(2, readyPod("a", "leaving"), readyPod("b", "leaving"))
	a, replacement := afterRelease(t, w, 0, noon)
	b, _ := afterRelease(t, w, 1, noon)
	makeReady(replacement, noon)
	late := noon.Add(relaxed.SurgeTimeout)

	expectStep(t, a, relaxed, late.Add(-time.Second), waitForPod)
	expectStep(t, a, relaxed, late, restorePod)
	expectStep(t, b, relaxed, late, evictPod)

	back, err := restored(a.pod, late)
	if err != nil {
		t.Fatal(err)
	}
	expectStep(t, situation{pod: back}, relaxed, late, waitForPod)
	back.OwnerReferences = pendingPod("", "").OwnerReferences
	expectStep(t, situation{pod: back, workload: w}, relaxed, late, evictPod)
}

func TestDoubtStopsEverythingButTheDeadline(t *testing.T) {
	edited, _ := afterRelease(t, newWorkload(1, readyPod("a", "leaving")), 0, noon)
	edited.pod.Annotations[releasedAnnotation] = `{"version":2}`
	for _, s := range []situation{edited, {pod: readyPod("a", "leaving"), unknown: errors.New("timeout")}} {
		expectStep(t, s, relaxed, noon.Add(time.Hour), waitForPod)
		expectStep(t, s, relaxed, relaxed.Deadline.Add(-30*time.Second), deletePod)
	}
}

func TestHeldPodIsDeletedInTimeForItsGracePeriod(t *testing.T) {
	spot := Order{Deadline: noon.Add(120 * time.Second)}
	s := situation{pod: readyPod("a", "leaving")}
	s.pod.Annotations[waitAnnotation] = "true"

	s.pod.Spec.TerminationGracePeriodSeconds = new(int64(60))
	expectStep(t, s, spot, noon.Add(55*time.Second), waitForPod)
	expectStep(t, s, spot, noon.Add(56*time.Second), deletePod)
	for _, grace := range []int64{120, 1 << 62} {
		s.pod.Spec.TerminationGracePeriodSeconds = &grace
		expectStep(t, s, spot, noon, deletePod)
	}
}

func TestStoppingPodIsAwaitedOnlyForItsGracePeriod(t *testing.T) {
	s := situation{pod: readyPod("a", "leaving")}
	s.pod.DeletionTimestamp = new(metav1.NewTime(noon))
	expectStep(t, s, relaxed, noon.Add(time.Second), waitForPod)
	expectStep(t, s, relaxed, noon.Add(3*time.Second), ignorePod)
}

func TestNodeThatOnlyWaitsHasNoClaimOnMaxSurge(t *testing.T) {
	w := newWorkload(1, readyPod("a", "other"), readyPod("b", "leaving"))
	expectStep(t, situation{pod: w.pods[1], workload: w}, relaxed, noon, releasePod)
	expectStep(t, situation{pod: w.pods[1], workload: w, draining: sets.New("other")}, relaxed, noon, waitForPod)
}

func TestNoOrderOfEventsDipsAWorkloadOrExceedsMaxSurge(t *testing.T) {
	draining := sets.New("n0", "n1", "n2")
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		replicas, limit := 1+random.IntN(6), 1+random.IntN(3)
		var pods []*corev1.Pod
		for i := range replicas {
			pods = append(pods, readyPod(fmt.Sprint(i), fmt.Sprint("n", random.IntN(4))))
		}
		w := newWorkload(int32(limit), pods...)
		for turn := 0; slices.ContainsFunc(w.pods, func(p *corev1.Pod) bool { return draining.Has(p.Spec.NodeName) }); turn++ {
			i := random.IntN(len(w.pods))
			switch pod := w.pods[i]; {
			case isTerminating(pod):
				w.pods = slices.Delete(w.pods, i, i+1)
			case !draining.Has(pod.Spec.NodeName):
				makeReady(pod, noon)
			default:
				if next := (situation{pod: pod, workload: w, draining: draining}).next(relaxed, noon).verb; next == releasePod {
					afterRelease(t, w, i, noon)
				} else if next != waitForPod {
					pod.DeletionTimestamp = new(metav1.NewTime(noon.Add(time.Minute)))
				}
			}
			if serving := len(w.matching(isReady)); serving < replicas || len(w.pods) > replicas+limit || turn > 5000 {
				t.Fatalf("seed %d, turn %d: %d of %d pods serve, with %d replicas and maxSurge %d", seed, turn, serving, len(w.pods), replicas, limit)
			}
		}
	}
}
