package plan

import (
	"maps"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// newRollout has the pods a, b, c and so on, all on the leaving node, each of the revision with that hash.
func newRollout(t *testing.T, maxSurge int32, hashes ...string) *world {
	t.Helper()
	w := newWorld(t, 0)
	r := &Rollout{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "rollout"}}
	r.Spec.Replicas, r.Spec.Strategy.Canary = new(int32(len(hashes))), &CanaryStrategy{new(intstr.FromInt32(maxSurge))}
	w.Rollouts, w.Deployments, w.ReplicaSets = []*Rollout{r}, nil, nil
	for i, hash := range hashes {
		if w.revision(hash) == nil {
			w.ReplicaSets = append(w.ReplicaSets, &appsv1.ReplicaSet{
				ObjectMeta: metav1.ObjectMeta{
					UID: types.UID(hash), OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(r, RolloutKind)},
				},
				Spec: appsv1.ReplicaSetSpec{
					Replicas: new(int32), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{RolloutHashLabel: hash}},
				},
			})
		}
		*w.revision(hash).Spec.Replicas++
		pod := makeReady(w.addOf(hash, string(rune('a'+i)), "leaving"), noon.Add(-time.Hour))
		pod.CreationTimestamp = metav1.NewTime(noon.Add(-time.Hour))
	}
	return w
}

func (w *world) revision(hash string) *appsv1.ReplicaSet {
	for _, set := range w.ReplicaSets {
		if set.UID == types.UID(hash) {
			return set
		}
	}
	return nil
}

func (w *world) addOf(hash, name, node string) *corev1.Pod {
	pod := w.add(name, node)
	pod.Labels, pod.OwnerReferences[0].UID = map[string]string{"app": "web", RolloutHashLabel: hash}, types.UID(hash)
	return pod
}

// take makes the pod's next step, which must be that one.
func (w *world) take(name string, verb Verb) {
	w.t.Helper()
	step := w.stepOf(name)
	if step.Verb != verb {
		w.t.Fatalf("pod %s: got %s (%s), want %s", name, step.Verb, step.Reason, verb)
	}
	*w.pod(name) = *first(step.Patches)
}

func allowingNone() policyv1.PodDisruptionBudgetSpec {
	return policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(0))}
}

func TestRolloutsReleaseIsStoredAsVersion3AndKeepsTheHash(t *testing.T) {
	w := newRollout(t, 1, "old")
	w.take("a", Release)

	const stored = `{"version":3,"hash":"old","floor":1,"replicas":1,"at":"2026-03-01T12:00:00Z"}`
	pod := w.pod("a")
	if pod.Annotations[ReleasedAnnotation] != stored || pod.Labels[RolloutHashLabel] != "old" ||
		!IsRollout(*metav1.GetControllerOf(pod)) {
		t.Errorf("got %+v", pod.ObjectMeta)
	}
}

func TestRolloutsMaxSurgeIsArgosDefaultOrAllOfABlueGreenOne(t *testing.T) {
	w := newRollout(t, 0, "old", "old", "old", "old", "old")
	w.expect(Evict)
	w.Rollouts[0].Spec.Strategy.Canary.MaxSurge = nil
	w.expect(Release, Release, Wait)
	w.Rollouts[0].Spec.Strategy.Canary = nil
	w.expect(Release, Release, Release, Release, Release)
}

func TestRevisionsShareTurnsButDoNotStandInForEachOther(t *testing.T) {
	w := newRollout(t, 1, "old", "next")
	w.expect(Release, Wait)
	w.take("a", Release)

	*w.revision("next").Spec.Replicas = 2
	makeReady(w.addOf("next", "scaled-up", "staying"), noon)
	w.expect(Wait, Wait)

	makeReady(w.addOf("old", "new-a", "staying"), noon)
	w.expect(Evict)
	w.terminate("a")
	w.take("b", Release)
}

func TestPodOfARevisionThatHasEndedServesUntilAnotherHasTakenOver(t *testing.T) {
	for name, end := range map[string]func(*world){
		"scaled down": func(w *world) { *w.revision("old").Spec.Replicas = 0 },
		"deleted":     func(w *world) { w.ReplicaSets = w.ReplicaSets[1:] },
	} {
		t.Run(name, func(t *testing.T) {
			w := newRollout(t, 2, "old", "next")
			w.addPDB("web", allowingNone())
			w.take("a", Release)
			end(w)
			w.pod("b").Spec.NodeName, w.pod("b").Status.Conditions = "staying", nil
			w.expect(Wait)

			makeReady(w.pod("b"), noon)
			w.take("a", Disown)
			w.expect(Evict)
		})
	}
}

func TestPodIsDisownedOnlyForABudgetThatCountsReplicas(t *testing.T) {
	for name, c := range map[string]struct {
		spec policyv1.PodDisruptionBudgetSpec
		want Verb
	}{
		"maxUnavailable":      {allowingNone(), Disown},
		"a percentage":        {policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromString("100%"))}, Disown},
		"a number of its own": {policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1))}, Evict},
	} {
		t.Run(name, func(t *testing.T) {
			w := newRollout(t, 1, "old")
			w.addPDB("web", c.spec)
			w.take("a", Release)
			w.expect(Wait)
			makeReady(w.addOf("old", "new-a", "staying"), noon)
			w.expect(c.want)
		})
	}
}

func TestDisownedPodReturnsToItsServiceIfItsReplacementFails(t *testing.T) {
	w := newRollout(t, 1, "old").byHand()
	before := w.pod("a").DeepCopy()
	w.addPDB("web", allowingNone())
	w.take("a", Release)
	replacement := makeReady(w.addOf("old", "new-a", "staying"), noon)
	w.take("a", Disown)
	if pod := w.pod("a"); pod.Labels[RolloutHashLabel] != "" || metav1.GetControllerOf(pod) != nil {
		t.Errorf("got %+v, want no hash and no controller", pod.ObjectMeta)
	}

	replacement.Status.Conditions = nil
	w.take("a", Release)
	if pod := w.pod("a"); !maps.Equal(pod.Labels, before.Labels) || !IsControlledBy(pod, "Rollout") {
		t.Errorf("got %+v, want its hash, and the Rollout in control", pod.ObjectMeta)
	}
	w.expect(Wait)

	w.order.CalledOff = noon
	w.take("a", Restore)
	if pod := w.pod("a"); len(pod.OwnerReferences) != 1 || !IsControlledBy(pod, "ReplicaSet") || wasReleased(pod) {
		t.Errorf("got %+v, want it as it was", pod.ObjectMeta)
	}
}

func TestPodThatMayNotBeDisownedIsDeletedOnlyWhileItsBudgetIsMet(t *testing.T) {
	w := newRollout(t, 1, "old", "old")
	w.addPDB("web", allowingNone())
	w.pod("b").Spec.NodeName = "staying"
	healthy := w.pod("b").Status.Conditions
	w.pod("b").Status.Conditions = nil
	w.take("a", Release)
	makeReady(w.addOf("old", "new-a", "staying"), noon)
	w.order.FailedSurges["rollout"] = FailedSurge{Refusal: "labels may not change", RefusedAt: noon}
	w.expect(Evict)

	w.pod("b").Status.Conditions = healthy
	w.expect(Delete)
}

func TestBudgetWhoseControllerHasYetToLearnOfRolloutsHoldsNoPod(t *testing.T) {
	w := newRollout(t, 1, "old").byHand()
	w.addPDB("web", allowingNone())
	w.take("a", Release)
	w.PDBs[0].Status.Conditions = []metav1.Condition{{
		Type: policyv1.DisruptionAllowedCondition, Reason: policyv1.SyncFailedReason,
		Message: `no matches for kind "Rollout" in version "argoproj.io/v1alpha1"`,
	}}
	makeReady(w.addOf("old", "new-a", "staying"), noon)

	w.take("a", Disown)
	w.expect(Evict)
}

func TestReasonNamesWhatOwnsAReplicaSet(t *testing.T) {
	w := newRollout(t, 1, "old")
	w.Rollouts = nil
	for kind, want := range map[string]string{
		"Rollout": "its Rollout web is gone, or may not be read", "Experiment": "its ReplicaSet belongs to Experiment web",
	} {
		w.ReplicaSets[0].OwnerReferences[0].Kind = kind
		if step := w.stepOf("a"); step.Verb != Evict || !strings.Contains(step.Reason, want) {
			t.Errorf("got %s (%s), want %q", step.Verb, step.Reason, want)
		}
	}
}

func TestRolloutWithNoSelectorOfItsOwnHasThatOfItsReplicaSets(t *testing.T) {
	w := newRollout(t, 1, "old", "new")
	for _, set := range w.ReplicaSets {
		set.Spec.Selector.MatchLabels["app"] = "web"
	}
	if standing, _ := w.stepOf("a").Standing(); metav1.FormatLabelSelector(standing.Selector) != "app=web" {
		t.Errorf("its selector is %v", standing.Selector)
	}
}
