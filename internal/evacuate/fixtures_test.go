package evacuate

import (
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/internal/deadline"
)

const surgeTimeout = 10 * time.Minute

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// A world is a namespace with the Deployment web, during a drain that began at noon.
type world struct {
	listing
	t          *testing.T
	order      Order
	draining   drainingNodes
	lessons    map[lessonKey]lesson
	obstructed map[string]time.Time
	now        time.Time
}

// newWorld has a Ready pod on each of the given nodes, named a, b, c and so on. The node "leaving" is being drained.
func newWorld(t *testing.T, maxSurge int32, nodes ...string) *world {
	t.Helper()
	replicas := int32(len(nodes))
	w := &world{t: t, now: noon, draining: drainingNodes{"leaving": labels.Everything()}, lessons: map[lessonKey]lesson{}, obstructed: map[string]time.Time{}, order: Order{
		Policy: Regardless(surgeTimeout), Cordoned: noon, Began: noon, Notices: deadline.Notices{{At: noon, Deadline: noon.Add(24 * time.Hour)}}, Returns: map[string]int{},
	}}
	w.deployments = []*appsv1.Deployment{{
		ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "deployment"},
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Strategy: appsv1.DeploymentStrategy{
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(maxSurge))},
		}},
	}}
	w.replicaSets = []*appsv1.ReplicaSet{{
		ObjectMeta: metav1.ObjectMeta{UID: "ReplicaSet", OwnerReferences: []metav1.OwnerReference{{UID: "deployment", Controller: new(true)}}},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(replicas), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{hashLabel: "abc"}}},
	}}
	for i, node := range nodes {
		pod := makeReady(w.add(string(rune('a'+i)), node), noon.Add(-time.Hour))
		pod.CreationTimestamp = metav1.NewTime(noon.Add(-time.Hour))
	}
	return w
}

// byHand makes the drain an operator's, with no flags.
func (w *world) byHand() *world {
	w.order.Policy, w.order.Notices = Policy{SurgeTimeout: surgeTimeout}, nil
	return w
}

// goesIn gives the machine a notice of that length at noon.
func (w *world) goesIn(notice time.Duration) *world {
	w.order.Notices = deadline.Notices{{At: noon, Deadline: noon.Add(notice)}}
	return w
}

func (w *world) drains(nodes ...string) {
	for _, node := range nodes {
		w.draining[node] = labels.Everything()
	}
}

// addNodes takes each as "name" or "name/zone".
func (w *world) addNodes(nodes ...string) {
	w.nodes = map[string]*corev1.Node{}
	for _, node := range nodes {
		name, zone, _ := strings.Cut(node, "/")
		w.nodes[name] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
		if zone != "" {
			w.nodes[name].Labels["zone"] = zone
		}
	}
}

func (w *world) spec() *appsv1.DeploymentSpec { return &w.deployments[0].Spec }

// add makes a pod as the ReplicaSet would.
func (w *world) add(name, node string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(w.now),
			Labels: map[string]string{"app": "web", hashLabel: "abc"}, Annotations: map[string]string{},
		},
		Spec: corev1.PodSpec{NodeName: node},
	}
	w.pods = append(w.pods, adopt(pod, "ReplicaSet"))
	return pod
}

func adopt(pod *corev1.Pod, kind string) *corev1.Pod {
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, UID: types.UID(kind), Controller: new(true)}}
	return pod
}

func makeReady(pod *corev1.Pod, since time.Time) *corev1.Pod {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)}}
	return pod
}

func (w *world) pod(name string) *corev1.Pod {
	if i := slices.IndexFunc(w.pods, func(pod *corev1.Pod) bool { return pod.Name == name }); i >= 0 {
		return w.pods[i]
	}
	return nil
}

func (w *world) remove(name string) {
	w.pods = matching(w.pods, func(pod *corev1.Pod) bool { return pod.Name != name })
}

func (w *world) terminate(name string) {
	w.pod(name).DeletionTimestamp = new(metav1.NewTime(w.now.Add(30 * time.Second)))
}

func (w *world) addBudget(name string, spec policyv1.PodDisruptionBudgetSpec) {
	if spec.Selector == nil {
		spec.Selector = &metav1.LabelSelector{}
	}
	w.budgets = append(w.budgets, policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
}

func (w *world) viewOf(pod *corev1.Pod) view {
	v := view{Order: w.order, survey: newSurvey(w.listing), now: w.now, draining: w.draining, lessons: w.lessons}
	v.Node, v.obstructed = pod.Spec.NodeName, v.obstructedSince(pod, w.obstructed[pod.Name])
	w.obstructed[pod.Name] = v.obstructed
	return v
}

func (w *world) releasedCopy(pod *corev1.Pod) *corev1.Pod {
	return first(w.viewOf(pod).releases(pod))
}

func (w *world) restoredCopy(pod *corev1.Pod, next step) *corev1.Pod {
	return first(w.viewOf(pod).restorations(pod, next))
}

func first(ways iter.Seq[*corev1.Pod]) *corev1.Pod { return slices.Collect(ways)[0] }

// release also adds the replacement, which has no node yet.
func (w *world) release(name string) (replacement *corev1.Pod) {
	*w.pod(name) = *w.releasedCopy(w.pod(name))
	return w.add("new-"+name, "")
}

func (w *world) after(elapsed time.Duration) *world {
	w.now = noon.Add(elapsed)
	return w
}

// expect checks the next steps of pods a, b, c and so on.
func (w *world) expect(verbs ...Verb) {
	w.t.Helper()
	for i, want := range verbs {
		w.expectOf(string(rune('a'+i)), want)
	}
}

func (w *world) expectOf(name string, want Verb) {
	w.t.Helper()
	if got := w.viewOf(w.pod(name)).next(w.pod(name)); got.verb != want || got.reason == "" {
		w.t.Errorf("pod %s after %v: got %+v, want %s", name, w.now.Sub(noon), got, want)
	}
}
