package plan

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

func ofApp(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func repelling(app string) corev1.PodSpec {
	return corev1.PodSpec{Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: "zone", LabelSelector: ofApp(app)},
		},
	}}}
}

func attracting() corev1.PodSpec {
	return corev1.PodSpec{Affinity: &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: ofApp("web")},
		},
	}}}
}

func spreading(key string, minDomains int32) corev1.PodSpec {
	return corev1.PodSpec{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: key, MinDomains: &minDomains,
		WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: ofApp("web"),
	}}}
}

// refuse has the scheduler find no node for a pod.
func refuse(pod *corev1.Pod, spec corev1.PodSpec, message string) {
	pod.Spec = spec
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message},
	}
}

func (w *world) refuseCreation(message string) {
	w.ReplicaSets[0].Status.Conditions = []appsv1.ReplicaSetCondition{{
		Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: message,
	}}
}

func TestOnlyAReplacementThatItsOldPodBlocksIsGivenUpOnEarly(t *testing.T) {
	scheduler := func(spec corev1.PodSpec, others ...string) change {
		return func(w *world, replacement *corev1.Pod) {
			refuse(replacement, spec, "in any words")
			w.addNodes(append(others, "leaving/a")...)
		}
	}
	creation := func(message string) change {
		return func(w *world, replacement *corev1.Pod) { w.remove(replacement.Name); w.refuseCreation(message) }
	}
	for name, tc := range map[string]struct {
		change change
		want   Verb
	}{
		"no node":                         {scheduler(repelling("web")), Wait},
		"its own anti-affinity":           {scheduler(repelling("web"), "spare/a"), FallBack},
		"a full node in a free zone":      {scheduler(repelling("web"), "spare/a", "full/b"), FallBack},
		"no room, in any zone":            {scheduler(repelling("web"), "full/a", "full-too/b"), Wait},
		"a node that lifeboat would take": {scheduler(repelling("web"), "spare/a", "free/b"), Wait},
		"another scheduler": {func(w *world, pod *corev1.Pod) {
			scheduler(repelling("web"), "spare/a")(w, pod)
			pod.Spec.SchedulerName = "other"
		}, Wait},
		"anti-affinity to another": {scheduler(repelling("db"), "spare/a"), Wait},
		"its own affinity":         {scheduler(attracting(), "spare/a"), FallBack},
		"it is preempting": {func(w *world, pod *corev1.Pod) {
			scheduler(repelling("web"), "spare/a")(w, pod)
			pod.Status.NominatedNodeName = "spare"
		}, Wait},
		"a sibling that is stopping": {func(w *world, pod *corev1.Pod) {
			scheduler(repelling("web"), "spare/b")(w, pod)
			w.add("stopping", "spare")
			w.terminate("stopping")
		}, Wait},
		"a hard spread":                    {scheduler(spreading("zone", 2), "spare/a"), FallBack},
		"a spread, and only full nodes":    {scheduler(spreading("zone", 2), "full/a", "full-too/b"), Wait},
		"a new node that has no zone yet":  {scheduler(spreading("zone", 2), "new"), Wait},
		"a full quota":                     {creation("exceeded quota: pods"), FallBack},
		"a refusal that no eviction mends": {creation("violates PodSecurity"), Wait},
		"a quota that has since made room": {func(w *world, _ *corev1.Pod) {
			w.refuseCreation("exceeded quota: pods")
		}, Wait},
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

func TestSchedulersWordComesFirstWhereLifeboatSeesAPlace(t *testing.T) {
	w := newWorld(t, 1, "leaving").byHand()
	w.addNodes("leaving/a", "spare/b")
	refuse(w.release("a"), repelling("web"), "1 cannot allocate all claims. preemption: not helpful")
	const want = "for a cause that lifeboat cannot see: 1 cannot allocate all claims"
	if next := w.after(surgeTimeout).stepOf("a"); next.Verb != GiveUp || !strings.HasSuffix(next.Reason, want) {
		t.Errorf("got %+v", next)
	}
	w.add("stopping", "spare")
	w.terminate("stopping")
	if reason := w.stepOf("a").Reason; !strings.HasSuffix(reason, "while another of its pods is stopping") {
		t.Errorf("with a sibling in the way, it says %q", reason)
	}
}

func TestObstacleOutlastsAPassThatCouldNotReadTheCluster(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	refuse(w.release("a"), repelling("web"), "in any words")
	w.addNodes("leaving/a", "spare/a")
	w.expect(Wait)
	w.addNodes()
	w.after(time.Minute).expect(Wait)
	w.addNodes("leaving/a", "spare/a")
	w.expect(FallBack)
}

func TestSpreadThatCountsTheCordonedNodeIsWorthAnEvictionOnlyIfThatHastensTheMachine(t *testing.T) {
	w := newWorld(t, 1, "leaving", "spare", "spare")
	w.addNodes("leaving", "spare")
	refuse(w.release("a"), spreading(corev1.LabelHostname, 1), "in any words")
	w.expect(Wait)
	if next := w.after(obstaclePatience).stepOf("a"); next.Verb != Evict || !next.last {
		t.Errorf("got %+v", next)
	}
	w.order.Cause = terms.Spot
	w.expect(Wait)
	w.order.Cause = terms.Terminate
	w.byHand().expect(Wait)
	w.after(surgeTimeout).expect(GiveUp)
}

func TestObstacleMustLastEvenIfTheReplacementHasLongBeenPending(t *testing.T) {
	w := newWorld(t, 1, "leaving")
	refuse(w.release("a"), repelling("web"), "in any words")
	for i, other := range []string{"full/b", "spare/a", "full/b", "spare/a"} {
		w.addNodes("leaving/a", other)
		w.after(time.Duration(i) * time.Minute).expect(Wait)
	}
	w.after(3*time.Minute + obstaclePatience).expect(FallBack)
}

func TestHardSpreadFallsBackOnePodAtATime(t *testing.T) {
	for second, spec := range map[Verb]corev1.PodSpec{Restore: spreading("zone", 2), FallBack: repelling("web")} {
		w := newWorld(t, 2, "leaving", "leaving")
		w.addNodes("leaving/a", "spare/a")
		refuse(w.release("a"), spec, "in any words")
		refuse(w.release("b"), spec, "in any words")
		w.expect(Wait, Wait)
		w.after(obstaclePatience).expect(FallBack, second)
	}
}
