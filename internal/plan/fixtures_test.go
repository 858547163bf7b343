package plan

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

const surgeTimeout = 10 * time.Minute

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// A world is a namespace with the Deployment web, during a drain that began at noon.
type world struct {
	Objects
	t        *testing.T
	order    Order
	draining map[string]mark.Drain
	nodes    []*corev1.Node
	quotas   []corev1.ResourceQuota
	now      time.Time
	// listed are the pods that an EndpointSlice has as ready.
	listed []types.UID
}

// newWorld has a Ready pod on each of the given nodes, named a, b, c and so on. The node "leaving" is being drained.
func newWorld(t *testing.T, maxSurge int32, nodes ...string) *world {
	t.Helper()
	replicas := int32(len(nodes))
	w := &world{t: t, now: noon, draining: map[string]mark.Drain{"leaving": {}}, order: Order{
		Policy: Policy{SurgeTimeout: surgeTimeout}, Cordoned: noon, TurnCame: noon, Memory: NewMemory(),
	}}
	w.goesIn(24 * time.Hour)
	w.Deployments = []*appsv1.Deployment{{
		ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "deployment"},
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Strategy: appsv1.DeploymentStrategy{
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(maxSurge))},
		}},
	}}
	w.ReplicaSets = []*appsv1.ReplicaSet{{
		ObjectMeta: metav1.ObjectMeta{
			UID: "ReplicaSet", OwnerReferences: []metav1.OwnerReference{{UID: "deployment", Controller: new(true)}},
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(replicas), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{HashLabel: "abc"}},
		},
	}}
	for i, node := range nodes {
		pod := makeReady(w.add(string(rune('a'+i)), node), noon.Add(-time.Hour))
		pod.CreationTimestamp = metav1.NewTime(noon.Add(-time.Hour))
	}
	return w
}

// byHand makes the drain an operator's, with no flags.
func (w *world) byHand() *world {
	w.order.Policy, w.order.Terms = Policy{SurgeTimeout: surgeTimeout}, terms.Of(noon, terms.Entry{Cause: terms.Manual})
	return w
}

// goesIn gives the machine a notice of that length at noon.
func (w *world) goesIn(notice time.Duration) *world {
	w.order.Terms = terms.Of(noon,
		terms.Entry{Cause: terms.Terminate, Notice: terms.Notice{At: noon, Deadline: noon.Add(notice)}})
	return w
}

// agree adds an operator with those flags.
func (w *world) agree(consent terms.Consent) {
	w.order.Terms = terms.Of(noon, w.order.Entries.With(terms.Entry{Cause: terms.Manual, Consent: consent})...)
}

func (w *world) drains(nodes ...string) {
	for _, node := range nodes {
		w.draining[node] = mark.Drain{}
	}
}

// addNodes takes each as "name" or "name/zone". One whose name begins with "full" has no room.
func (w *world) addNodes(nodes ...string) {
	w.nodes = nil
	for _, text := range nodes {
		name, zone, _ := strings.Cut(text, "/")
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
		if zone != "" {
			node.Labels["zone"] = zone
		}
		if !strings.HasPrefix(name, "full") {
			node.Status.Allocatable = corev1.ResourceList{"pods": resource.MustParse("110"), "cpu": resource.MustParse("8")}
		}
		w.nodes = append(w.nodes, node)
	}
}

// cluster is nil until there are nodes.
func (w *world) cluster() *placement.Cluster {
	if w.nodes == nil {
		return nil
	}
	objects := placement.Objects{Nodes: w.nodes}
	for _, pod := range w.Pods {
		if resident := placement.ResidentOf(pod); resident != nil {
			objects.Residents = append(objects.Residents, resident)
		}
	}
	return placement.New(objects)
}

func (w *world) spec() *appsv1.DeploymentSpec { return &w.Deployments[0].Spec }

// add makes a pod as the ReplicaSet would.
func (w *world) add(name, node string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(w.now),
			Labels: map[string]string{"app": "web", HashLabel: "abc"}, Annotations: map[string]string{},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{}}},
	}
	w.Pods = append(w.Pods, adopt(pod, "ReplicaSet"))
	return pod
}

func adopt(pod *corev1.Pod, kind string) *corev1.Pod {
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, UID: types.UID(kind), Controller: new(true)}}
	return pod
}

func makeReady(pod *corev1.Pod, since time.Time) *corev1.Pod {
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)},
	}
	return pod
}

func (w *world) pod(name string) *corev1.Pod {
	if i := slices.IndexFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.Name == name }); i >= 0 {
		return w.Pods[i]
	}
	return nil
}

func (w *world) remove(name string) {
	w.Pods = matching(w.Pods, func(pod *corev1.Pod) bool { return pod.Name != name })
}

func (w *world) terminate(name string) {
	w.pod(name).DeletionTimestamp = new(metav1.NewTime(w.now.Add(30 * time.Second)))
}

func (w *world) addPDB(name string, spec policyv1.PodDisruptionBudgetSpec) {
	if spec.Selector == nil {
		spec.Selector = &metav1.LabelSelector{}
	}
	w.PDBs = append(w.PDBs, policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
}

// seenFrom is what the drain of the pod's node is given.
func (w *world) seenFrom(pod *corev1.Pod) (Snapshot, Order) {
	order := w.order
	order.Node = pod.Spec.NodeName
	namespace := NewNamespace(w.Objects)
	namespace.Quotas, namespace.routed = w.quotas, sets.New(w.listed...)
	return Snapshot{
		Pods:       matching(w.Pods, func(other *corev1.Pod) bool { return other.Spec.NodeName == order.Node }),
		Namespaces: map[string]*Namespace{"": namespace}, Draining: w.draining, Cluster: w.cluster(),
	}, order
}

func (w *world) plannerOf(pod *corev1.Pod) planner {
	s, order := w.seenFrom(pod)
	p, _ := s.plannerFor(pod, &order, w.now)
	return p
}

// stepOf remembers since when the pod has had an obstacle or no endpoint, as a drain does.
func (w *world) stepOf(name string) Step {
	s, order := w.seenFrom(w.pod(name))
	step := Next(s, order, w.now)[slices.Index(s.Pods, w.pod(name))]
	w.order.Obstructed[step.Pod.UID] = step.Obstructed
	w.order.Unrouted[step.Pod.UID] = step.Unrouted
	return step
}

func (w *world) fallenBack(pod *corev1.Pod) *corev1.Pod {
	return first(w.plannerOf(pod).restorations(pod, toBeEvicted))
}

// release also adds the replacement, which has no node yet.
func (w *world) release(name string) (replacement *corev1.Pod) {
	*w.pod(name) = *first(w.plannerOf(w.pod(name)).release(w.pod(name), "").Patches)
	w.pod(name).ResourceVersion = strconv.Itoa(len(w.Pods))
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
	if got := w.stepOf(name); got.Verb != want || got.Reason == "" {
		w.t.Errorf("pod %s after %v: got %s (%s), want %s", name, w.now.Sub(noon), got.Verb, got.Reason, want)
	}
}
