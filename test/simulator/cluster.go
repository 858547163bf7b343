// Package simulator is a small Kubernetes in memory, which client-go reaches with no socket. It has one namespace,
// and plays the API server, the ReplicaSet controller, the scheduler and the kubelets. It enforces no
// PodDisruptionBudget, so a workload that keeps its pods owes that to the drain alone. It judges each pod that is
// stopped with no replacement.
//
// Under testing/synctest, minutes of it take milliseconds. It shares no code with the drainer.
package simulator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"
)

// Namespace has all pods.
const Namespace = "default"

// Options say how a cluster misbehaves. Each delay is drawn anew, between zero and its limit.
type Options struct {
	Seed uint64
	// Latency delays each request on its way in, and again on its way out. WatchLag delays each event of a watch.
	Latency, WatchLag time.Duration
	// Quota is the most pods that may exist, and Room how many more the scheduler places, for a cause that no object
	// shows. Nil is no limit.
	Quota, Room *int
	// Denies has admission control refuse every patch of a pod. For Outage from the start, it does not answer.
	Denies bool
	Outage time.Duration
	// Troubles are by Deployment.
	Troubles map[string]Trouble
	// Settings are what EarlyStops are judged by.
	Settings Settings
	// Forbidden is a verb that every SelfSubjectAccessReview denies.
	Forbidden string
}

// A Trouble befalls a Deployment's new pods, for so long from the start.
type Trouble struct {
	Kind TroubleKind
	For  time.Duration
}

// A TroubleKind is how a pod fails to become Ready.
type TroubleKind int

// The kinds.
const (
	BadImage TroubleKind = iota
	// BadFirstImage befalls only the first.
	BadFirstImage
	NotCreated
	Sick
	// Locked pods run, and are Ready only once no pod from before the start serves.
	Locked
	TroubleKinds
)

// An object is never changed once it is stored.
type object interface {
	metav1.Object
	runtime.Object
}

// A change is one write. Before is nil for a new object, and after for one that has gone.
type change struct {
	resource      string
	before, after object
	at            time.Time
}

// A Cluster runs until its test ends.
type Cluster struct {
	options Options
	ctx     context.Context
	running sync.WaitGroup

	mu     sync.Mutex
	random *rand.Rand
	// objects are by resource and name. The nth change has the resource version n.
	objects map[string]map[string]object
	changes []change
	// changed is closed, and made anew, at each change.
	changed chan struct{}
	writes  int
	down    bool
	records map[string]*Record

	began      time.Time
	firstPods  int
	surges     map[string]*surge
	earlyStops []EarlyStop
	// sorted is objects as lists, where none has been added or removed since.
	sorted map[string][]string
}

// A Record is the worst that a Deployment has been through.
type Record struct {
	LeastReady, MostReleased, Created int
	// first names the first pod that was created.
	first string
}

// Start makes a cluster with no nodes.
func Start(t *testing.T, options Options) *Cluster {
	t.Helper()
	c := &Cluster{
		options: options, ctx: t.Context(), random: rand.New(rand.NewPCG(options.Seed, 1)),
		objects: map[string]map[string]object{}, changed: make(chan struct{}), records: map[string]*Record{},
		began: time.Now(), surges: map[string]*surge{}, sorted: map[string][]string{},
	}
	c.running.Go(c.runControllers)
	t.Cleanup(c.running.Wait)
	return c
}

// Config is for client-go.
func (c *Cluster) Config() *rest.Config {
	return &rest.Config{Host: "http://127.0.0.1:1", Transport: c}
}

// AddNode adds a Ready node of an EC2 instance.
func (c *Cluster) AddNode(name, instance string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Set{corev1.LabelHostname: name}}}
	node.Spec.ProviderID = "aws:///us-east-1a/" + instance
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	c.store("nodes", node)
}

// Deploy adds a Deployment with a maxSurge of 1, and a pod that has long been Ready on each of the nodes.
func (c *Cluster) Deploy(name string, nodes []string, adjustments ...func(*appsv1.DeploymentSpec)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	app, hashed := labels.Set{"app": name}, labels.Set{"app": name, hashLabel: "hash-of-" + name}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name, Labels: app}}
	deployment.Spec = appsv1.DeploymentSpec{Replicas: new(int32(len(nodes))), Selector: metav1.SetAsLabelSelector(app)}
	deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1))}
	for _, adjust := range adjustments {
		adjust(&deployment.Spec)
	}
	c.store("deployments", deployment)

	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name, Labels: hashed}}
	set.OwnerReferences = []metav1.OwnerReference{controllerRef(deployment, "Deployment")}
	set.Spec = appsv1.ReplicaSetSpec{
		Replicas: deployment.Spec.Replicas, Selector: metav1.SetAsLabelSelector(hashed), Template: deployment.Spec.Template,
	}
	c.store("replicasets", set)
	for _, node := range nodes {
		pod, longAgo := c.newPod(set), time.Now().Add(-time.Hour)
		pod.Spec.NodeName, pod.CreationTimestamp = node, metav1.NewTime(longAgo)
		c.store("pods", readySince(pod, longAgo))
	}
	c.records[name], c.firstPods = &Record{LeastReady: len(nodes)}, c.firstPods+len(nodes)
}

// ChangeNode is a write by someone other than the client.
func (c *Cluster) ChangeNode(name string, change func(*corev1.Node)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	node := c.objects["nodes"][name].(*corev1.Node).DeepCopy()
	change(node)
	c.store("nodes", node)
}

// SetDown has every request fail, or work again.
func (c *Cluster) SetDown(down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = down
}

// Node is a copy.
func (c *Cluster) Node(name string) *corev1.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.objects["nodes"][name].(*corev1.Node).DeepCopy()
}

// Pods lists those that fit. They must not be changed.
func (c *Cluster) Pods(fits func(*corev1.Pod) bool) []*corev1.Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pods(fits)
}

// On fits the pods of the nodes.
func On(nodes ...string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return slices.Contains(nodes, pod.Spec.NodeName) }
}

// IsReleased fits a pod that has lifeboat's annotation, and has not been told to stop.
func IsReleased(pod *corev1.Pod) bool {
	return pod.Annotations["lifeboat/released"] != "" && pod.DeletionTimestamp == nil
}

// RecordOf covers every moment since Deploy.
func (c *Cluster) RecordOf(deployment string) Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return *c.records[deployment]
}

// Writes counts the client's requests to change something.
func (c *Cluster) Writes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writes
}

func (c *Cluster) all(resource string) (sorted []object) {
	if c.sorted[resource] == nil {
		c.sorted[resource] = slices.Sorted(maps.Keys(c.objects[resource]))
	}
	for _, name := range c.sorted[resource] {
		sorted = append(sorted, c.objects[resource][name])
	}
	return sorted
}

func (c *Cluster) pods(fits func(*corev1.Pod) bool) (found []*corev1.Pod) {
	for _, o := range c.all("pods") {
		if pod := o.(*corev1.Pod); fits(pod) {
			found = append(found, pod)
		}
	}
	return found
}

func (c *Cluster) store(resource string, o object) {
	if c.objects[resource] == nil {
		c.objects[resource] = map[string]object{}
	}
	o.GetObjectKind().SetGroupVersionKind(kinds[resource])
	o.SetUID(cmp.Or(o.GetUID(), types.UID(fmt.Sprintf("%016x", c.random.Uint64()))))
	o.SetResourceVersion(strconv.Itoa(len(c.changes) + 1))
	before := c.objects[resource][o.GetName()]
	if c.objects[resource][o.GetName()] = o; before == nil {
		c.sorted[resource] = nil
	}
	c.publish(change{resource, before, o, time.Now()})
}

func (c *Cluster) remove(resource string, o object) {
	delete(c.objects[resource], o.GetName())
	c.sorted[resource] = nil
	c.publish(change{resource, o, nil, time.Now()})
}

func (c *Cluster) publish(made change) {
	c.changes = append(c.changes, made)
	close(c.changed)
	c.changed = make(chan struct{})
	for name, record := range c.records {
		if made.resource != "pods" || cmp.Or(made.after, made.before).GetLabels()["app"] != name {
			continue
		}
		serving := c.pods(func(pod *corev1.Pod) bool { return pod.Labels["app"] == name && serves(pod) })
		released := c.pods(func(pod *corev1.Pod) bool {
			return pod.Labels["app"] == name && IsReleased(pod) && metav1.GetControllerOf(pod) != nil &&
				metav1.GetControllerOf(pod).Kind == "Deployment"
		})
		record.LeastReady, record.MostReleased = min(record.LeastReady, len(serving)), max(record.MostReleased, len(released))
	}
}

// upTo is often short, and now and then close to the limit.
func (c *Cluster) upTo(limit time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Duration(float64(limit) * c.random.Float64() * c.random.Float64())
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
