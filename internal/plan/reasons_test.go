package plan

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

const (
	scaleIn = 30 * time.Minute
	forced  = scaleIn - 34*time.Second
)

// wait has the kubelet keep the pod's container waiting, on the spare node.
func wait(pod *corev1.Pod, reason string) {
	pod.Spec.NodeName, pod.Status.Conditions = "spare", nil
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{
		{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}},
	}
}

// run has the pod run on the spare node from now on, and not be Ready.
func (w *world) run(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.NodeName, pod.Status.Conditions = "spare", nil
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{
		{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(w.now)}}},
	}
	return pod
}

func (w *world) expectReason(verb Verb, texts ...string) {
	w.t.Helper()
	const name = "a"
	step := w.stepOf(name)
	for _, text := range texts {
		if step.Verb != verb || !strings.Contains(step.Reason, text) {
			w.t.Errorf("pod %s after %v: got %s (%s), want %s (%s)", name, w.now.Sub(noon), step.Verb, step.Reason, verb, text)
		}
	}
}

var hopeless = map[string]change{
	"no node to run on": func(w *world, pod *corev1.Pod) {
		refuse(pod, corev1.PodSpec{}, "no room")
		w.addNodes("leaving", "full")
	},
	"no node to run on: add one": func(_ *world, pod *corev1.Pod) { refuse(pod, corev1.PodSpec{}, "unread") },
	"ImagePullBackOff":           func(_ *world, pod *corev1.Pod) { wait(pod, "ImagePullBackOff") },
	"CreateContainerConfigError": func(_ *world, pod *corev1.Pod) { wait(pod, "CreateContainerConfigError") },
	"violates PodSecurity": func(w *world, pod *corev1.Pod) {
		w.remove(pod.Name)
		w.refuseCreation("violates PodSecurity")
	},
}

func TestPodWhoseReplacementCannotStartServesUntilItsTimeIsUp(t *testing.T) {
	for cause, hinder := range hopeless {
		t.Run(cause, func(t *testing.T) {
			w := newWorld(t, 1, "leaving").goesIn(scaleIn)
			hinder(w, w.release("a"))
			if step := w.stepOf("a"); !step.Stuck {
				t.Errorf("nobody is told at once: %s", step.Reason)
			}
			w.after(forced-time.Second).expectReason(Wait, cause)
			w.after(forced).expect(Delete)

			w.byHand().after(surgeTimeout).expectReason(GiveUp, cause)
			w.agree(terms.Consent{EvictAfterTimeout: true})
			w.expect(FallBack)
		})
	}
}

func TestReplacementThatNeverRanAndMountsNoClaimIsNotKeptByItsOldPod(t *testing.T) {
	w := newWorld(t, 1, "leaving").goesIn(scaleIn)
	replacement := w.release("a")
	wait(replacement, "ContainerCreating")
	w.after(forced - time.Second).expect(Wait)
	withClaim(corev1.ReadWriteMany)(w, replacement)
	w.expect(FallBack)
}

func TestReplacementThatRunsUnreadyGetsAWholeSurgeTimeoutAndTheLockIsNamed(t *testing.T) {
	w := newWorld(t, 1, "leaving").goesIn(scaleIn)
	replacement := w.release("a")
	w.after(15 * time.Minute).run(replacement)
	w.after(25*time.Minute - time.Second).expect(Wait)
	w.after(25*time.Minute).expectReason(FallBack, "lock that the old pod holds")

	step := w.byHand().stepOf("a")
	w.order.FailedSurges["deployment"] = FailedSurge{GaveUp: w.now, Delay: step.Delay}
	w.expectReason(Restore, "lock that the old pod holds", "--evict-after-timeout")
}

func TestNodeThatHasJustJoinedIsNoUnknownCause(t *testing.T) {
	for _, reason := range []string{corev1.PodReasonUnschedulable, corev1.PodReasonSchedulerError} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t, 1, "leaving").goesIn(scaleIn)
			replacement := w.release("a")
			hopeless["no node to run on"](w, replacement)
			w.after(15 * time.Minute).expect(Wait)
			w.addNodes("leaving", "spare")
			replacement.Status.Conditions[0].Reason, replacement.Status.Conditions[0].Message = reason, "not yet"
			w.expect(Wait)
			const schedulersBackOff = 10 * time.Second
			w.after(15*time.Minute + schedulersBackOff + obstaclePatience).expect(Wait)
			w.after(15*time.Minute+schedulerPatience).expectReason(FallBack, "cannot see: not yet")
		})
	}
}

func TestReplacementThatIsPromisedANodeIsWaitedFor(t *testing.T) {
	w := newWorld(t, 1, "leaving").goesIn(scaleIn)
	replacement := w.release("a")
	hopeless["no node to run on"](w, replacement)
	w.after(15 * time.Minute).expect(Wait)
	replacement.Status.NominatedNodeName = "full"
	w.expect(Wait)
	w.after(forced - time.Second).expect(Wait)
}

func TestReplacementWithABadImageKeepsNoTurnFromASiblingThatCanMove(t *testing.T) {
	w := newWorld(t, 1, "leaving", "leaving", "leaving")
	stuck := w.release("a")
	refuse(stuck, corev1.PodSpec{}, "no room")
	w.expect(Wait, Wait, Wait)
	wait(stuck, "ErrImagePull")
	w.expect(Wait, Release, Wait)

	replacement := w.after(3 * time.Second).release("b")
	w.expect(Wait, Wait, Wait)
	makeReady(replacement, w.now)
	w.expect(Wait, Evict, Wait)
	w.terminate("b")
	w.expect(Wait, Wait, Release)
	w.after(4 * time.Second).release("c")
	w.expect(Wait, Wait, Wait)
}

// The drain of a may evict it on what it saw before b was released, so b must not count on a.
func TestNoPodCountsOnASiblingWhoseEvictionMayBeUnderWay(t *testing.T) {
	clocks := map[string]time.Duration{"behind": -time.Second, "right": 4 * time.Second, "ahead": 6 * time.Second}
	for name, clockOfB := range clocks {
		t.Run("the clock of b is "+name, func(t *testing.T) {
			w := newWorld(t, 2, "leaving", "other")
			w.drains("other")
			makeReady(w.release("a"), noon)
			w.after(4*time.Second).expect(Evict, Release)

			stuck := w.after(clockOfB).release("b")
			stuck.CreationTimestamp = metav1.NewTime(w.after(4 * time.Second).now)
			refuse(stuck, corev1.PodSpec{}, "no room")
			w.expect(Evict, Wait)
		})
	}
}

func TestEachReplacementThatCannotStartIsToldOfAfterAnEarlierPodIsWrittenAgain(t *testing.T) {
	w := newWorld(t, 2, "leaving", "leaving")
	refuse(w.release("a"), corev1.PodSpec{}, "no room")
	refuse(w.after(time.Minute).release("b"), corev1.PodSpec{}, "no room")
	w.pod("a").ResourceVersion = "100"

	if a, b := w.stepOf("a"), w.stepOf("b"); !a.Stuck || !b.Stuck {
		t.Errorf("a is stuck: %t, and b: %t, want both", a.Stuck, b.Stuck)
	}
}

func TestPodTakesItsTurnWithinAQuotaThatAnotherWorkloadsSurgeIsUsing(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	deployment, set := w.Deployments[0].DeepCopy(), w.ReplicaSets[0].DeepCopy()
	deployment.UID, set.UID, set.OwnerReferences[0].UID = "other", "other-set", "other"
	set.Spec.Selector.MatchLabels[HashLabel] = "xyz"
	w.Deployments, w.ReplicaSets = append(w.Deployments, deployment), append(w.ReplicaSets, set)
	ofOther := func(pod *corev1.Pod) *corev1.Pod {
		pod.Labels[HashLabel], pod.OwnerReferences[0].UID = "xyz", set.UID
		return pod
	}
	ofOther(makeReady(w.add("b", "leaving"), noon))
	replacement := ofOther(w.release("b"))
	w.remove(w.release("a").Name)
	w.refuseCreation("exceeded quota: team, requested: pods=1")
	w.quotas = quotaOf("pods", "3", "3")

	w.take("a", Restore)
	w.after(time.Minute).expectReason(Wait, "quota team")
	makeReady(replacement, w.now)
	w.terminate("b")
	w.expect(Wait)
	w.remove("b")
	w.quotas = quotaOf("pods", "2", "3")
	w.take("a", Release)

	// The ReplicaSet has yet to try again, and its refusal is an old one.
	w.expect(Wait)
	w.after(2 * time.Minute).expect(Wait)
	w.quotas = quotaOf("pods", "3", "3")
	w.expect(FallBack)
}

func TestSilentKubeletsPodsGetWhatKubernetesGivesThemUnlessTheMachineHasFailed(t *testing.T) {
	for name, hold := range map[string]change{
		"its request": annotated(waitAnnotation, "true"),
		"its budget": func(w *world, _ *corev1.Pod) {
			w.addPDB("b", policyv1.PodDisruptionBudgetSpec{MinAvailable: one})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := recreating(newWorld(t, 1, "leaving")).goesIn(scaleIn)
			pod := w.pod("a")
			hold(w, pod)
			pod.Status.Conditions, pod.Spec.Tolerations = nil, []corev1.Toleration{
				{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, TolerationSeconds: new(int64(300))},
			}
			isForced := func(silence time.Duration) bool {
				w.order.Silence = silence
				step := w.stepOf("a")
				return step.Stop != nil && step.Stop.Deletes
			}
			if isForced(ReturnWait) || isForced(299*time.Second) || !isForced(300*time.Second) {
				t.Error("want it forced after 300 s, and no sooner")
			}
			if pod.Spec.Tolerations[0].TolerationSeconds = nil; isForced(20 * time.Minute) {
				t.Error("it was forced, although it tolerates that for ever")
			}
			if w.order.Dead = true; !isForced(ReturnWait) {
				t.Error("it was kept on a machine that has failed")
			}
		})
	}
}

func TestLastReadyPodHasAClockForEachSiblingAndIsKeptWhereTheMachineStays(t *testing.T) {
	w := recreating(newWorld(t, 1, "leaving", "other")).goesIn(2 * time.Hour)
	w.remove("b")
	// Its node has waited in line for an hour, and its sibling has only just been evicted.
	sibling := w.after(time.Hour).run(w.add("new-b", ""))
	w.after(time.Hour + surgeTimeout - time.Second).expect(Blocked)
	w.after(time.Hour + surgeTimeout).expect(Evict)

	refuse(sibling, corev1.PodSpec{}, "no room")
	w.expect(Blocked)

	w.byHand().expectReason(Unmovable, "last Ready pod", "--evict-after-timeout")
	w.agree(terms.Consent{EvictAfterTimeout: true})
	w.expect(Evict)
}

func TestLeaderDoesNotWaitForItsStandbys(t *testing.T) {
	w := recreating(newWorld(t, 1, "leaving", "other", "other")).byHand()
	for _, standby := range []string{"b", "c"} {
		w.pod(standby).Status.Conditions[0].Status = corev1.ConditionFalse
	}
	w.expect(Evict)

	// A standby that is being moved is one still, and so is its successor.
	w.terminate("b")
	w.run(w.add("new-b", ""))
	w.expect(Evict)

	w.remove("b")
	w.expect(Blocked)
}

func TestOptOutCountsWhereverAnOwnerPutsIt(t *testing.T) {
	for place, metadataOf := range map[string]func(*world) *metav1.ObjectMeta{
		"the pod":               func(w *world) *metav1.ObjectMeta { return &w.pod("a").ObjectMeta },
		"its template":          func(w *world) *metav1.ObjectMeta { return &w.ReplicaSets[0].Spec.Template.ObjectMeta },
		"a newer template":      func(w *world) *metav1.ObjectMeta { return &w.spec().Template.ObjectMeta },
		"the Deployment itself": func(w *world) *metav1.ObjectMeta { return &w.Deployments[0].ObjectMeta },
	} {
		for _, set := range []func(*metav1.ObjectMeta, string, string){
			metav1.SetMetaDataLabel, metav1.SetMetaDataAnnotation,
		} {
			t.Run(place, func(t *testing.T) {
				w := newWorld(t, 1, "leaving")
				set(metadataOf(w), surgeAnnotation, "false")
				w.expectReason(Evict, "opted out")

				w = newWorld(t, 1, "leaving")
				w.release("a")
				set(metadataOf(w), surgeAnnotation, "false")
				w.expectReason(FallBack, "opted out")
			})
		}
	}
}

func TestChangeToRecreateLeavesNoPodReleased(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	replacement := w.release("a")
	recreating(w).expect(FallBack)

	// Its Deployment would not wait for it, however long it were held.
	makeReady(replacement, noon)
	w.expect(Evict)
	w.pod("a").Annotations[waitAnnotation] = "true"
	w.expect(Restore)

	w.remove(replacement.Name)
	*w.ReplicaSets[0].Spec.Replicas = 0
	w.expect(Restore)

	// With a revisionHistoryLimit of 0, its ReplicaSet is gone by the time that the next version starts.
	delete(w.pod("a").Annotations, waitAnnotation)
	w.addPDB("b", policyv1.PodDisruptionBudgetSpec{MinAvailable: one})
	w.ReplicaSets = nil
	w.expect(Delete)
}

func TestBudgetThatRefusesIsWaitedForSinceItsPodMayEnd(t *testing.T) {
	w := newWorld(t, 1, "leaving").byHand()
	adopt(w.pod("a"), "EphemeralRunner")
	w.addBrokenPDB()
	w.after(5*time.Hour).expectReason(Blocked, "SyncFailed")
	w.pod("a").Status.Phase = corev1.PodSucceeded
	w.expect(Ignore)
}

func TestOperatorCanPassARequestToWait(t *testing.T) {
	w := newWorld(t, 1, "leaving").byHand()
	adopt(w.pod("a"), "GameServer").Annotations[autoscalerAnnotation] = "false"
	w.expectReason(Blocked, "--ignore-wait-annotations")
	w.agree(terms.Consent{IgnoreWaits: true})
	w.expect(Evict)
}

func TestStartingReplacementCountsAfterACrashOnAClockThatIsAhead(t *testing.T) {
	w := newWorld(t, 2, "leaving", "leaving")
	w.addNodes("leaving/a", "spare/b")
	starting, unplaced := w.release("a"), w.release("b")
	starting.Spec.NodeName, starting.CreationTimestamp = "spare", metav1.NewTime(noon.Add(-time.Second))
	refuse(unplaced, repelling("web"), "in any words")
	w.order.Cordoned = noon.Add(time.Minute)

	w.after(time.Minute).expect(Wait, Wait)
	w.after(time.Minute+obstaclePatience).expect(Restore, Wait)
}

func TestNoPodMakesWayForAReplacementWhoseSiblingLacksTheImage(t *testing.T) {
	w := newWorld(t, 2, "leaving", "leaving")
	w.addNodes("leaving/a", "spare/b")
	wait(w.after(-time.Minute).add("earlier", "spare"), "ImagePullBackOff")
	refuse(w.after(time.Minute).release("a"), repelling("web"), "in any words")

	w.expectOf("a", Wait)
	w.after(time.Minute+obstaclePatience).expectOf("a", Wait)
}
