package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// newStorage has the client a, and the pod b of a storage operator, both on the leaving node.
func newStorage(t *testing.T, server change) *world {
	t.Helper()
	w := newWorld(t, 1, "leaving")
	withClaim(corev1.ReadWriteOnce)(w, w.pod("a"))
	server(w, adopt(makeReady(w.after(-time.Hour).add("b", "leaving"), noon), "Engine"))
	return w.after(0)
}

func prioritized(priority int32) change {
	return func(_ *world, pod *corev1.Pod) { pod.Spec.Priority = &priority }
}

func TestPodThatServesItsNodeOutlastsEveryClient(t *testing.T) {
	for name, server := range map[string]change{
		"node-critical": prioritized(nodeCriticalPriority), "pinned": requiring(corev1.LabelHostname, "leaving"),
	} {
		t.Run(name, func(t *testing.T) {
			w := newStorage(t, server).goesIn(scaleIn)
			prioritized(criticalPriority)(w, w.pod("a"))
			w.expect(Evict, Blocked)
			w.order.Refused.Insert("a")
			w.after(forced-time.Second).expect(Evict, Blocked)

			w.byHand().after(surgeTimeout-time.Second).expect(Evict, Blocked)
			w.after(surgeTimeout).expect(Evict, Evict)
			w.pod("a").Annotations[waitAnnotation] = "true"
			w.expect(Blocked, Blocked)

			w.terminate("a")
			w.expect(Wait, Blocked)
			w.remove("a")
			w.expectOf("b", Evict)
		})
	}
}

func TestPodThatServesItsNodeStaysWithAClientThatDoes(t *testing.T) {
	w := newStorage(t, prioritized(nodeCriticalPriority)).byHand()
	w.pod("a").OwnerReferences = nil
	w.expect(Unmovable, Unmovable)
}

func TestCriticalClientNeverWaitsBehindAPodThatIsBlocked(t *testing.T) {
	w := newStorage(t, annotated()).byHand()
	prioritized(nodeCriticalPriority)(w, w.pod("a"))
	w.expect(Blocked, Evict)
	w.order.Refused.Insert("b")
	w.expect(Evict, Evict)
	clear(w.order.Refused)
	w.pod("b").Annotations[waitAnnotation] = "true"
	w.expect(Evict, Blocked)
}

func TestServerThatComesBackIsStoppedWithTheDaemonSetsBehindASeal(t *testing.T) {
	w := newStorage(t, requiring(corev1.LabelHostname, "leaving"))
	w.remove("a")
	server := w.pod("b")
	server.Spec.Tolerations = []corev1.Toleration{
		{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists},
	}
	if step := w.stepOf("b"); step.Verb != Evict || step.Seals {
		t.Errorf("got %+v", step)
	}
	server.CreationTimestamp = metav1.NewTime(noon.Add(time.Second))
	w.expectOf("b", Ignore)
	w.order.StopsDaemons = true
	if step := w.stepOf("b"); step.Verb != Delete || !step.Seals {
		t.Errorf("got %+v", step)
	}
}
