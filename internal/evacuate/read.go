package evacuate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// selectorsMaxAge spares most passes the reading of objects that seldom change.
const selectorsMaxAge = 10 * time.Second

var (
	errMoved = errors.New("it changed while it was being looked at")

	everything    = metav1.ListOptions{}
	drainingOnly  = metav1.ListOptions{LabelSelector: leavingKey + "=" + string(Draining)}
	nodesResource = corev1.SchemeGroupVersion.WithResource("nodes")
)

func (e *Evacuator) podsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	pods, err := mirrored(ctx, e.following, e.onNodes.of(node), query[*corev1.Pod, *corev1.PodList]{
		source: e.client.Core.Pods(metav1.NamespaceAll), options: kube.OnNode(node), since: time.Now(), changed: func(*corev1.Pod) { e.following.wake(node) },
	})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", node, err)
	}
	e.scopes.include(pods)
	return pods, nil
}

// look finds out what a pod's next step depends on, from reads begun no earlier than since.
// It also returns the copy of the pod to judge: a list that shows it as released
// was made after the release, and cannot count it as its own replacement.
func (e *Evacuator) look(ctx context.Context, order Order, pod *corev1.Pod, since time.Time) (view, *corev1.Pod) {
	// A pod whose time is up needs no survey, and must not wait for one.
	if order.whyLeave(pod) != "" || isTerminating(pod) || order.timeIsUp(pod, time.Now()) {
		return unsurveyed(order, pod, time.Now(), nil), pod
	}
	found, err := e.surveyed(ctx, pod.Namespace, since)
	if err != nil {
		return unsurveyed(order, pod, time.Now(), fmt.Errorf("reading its namespace: %w", err)), pod
	}
	if found.pods[pod.UID] == nil {
		return unsurveyed(order, pod, time.Now(), errMoved), pod
	}
	v := view{Order: order, survey: found, lessons: e.memory.lessons(), marked: e.memory.marks()}
	v.draining, v.unknown = e.readDraining(ctx, since)
	v.now = time.Now()
	return v, found.pods[pod.UID]
}

// surveyed reads all of the namespace if its scope turns out to leave something out.
func (e *Evacuator) surveyed(ctx context.Context, namespace string, since time.Time) (*survey, error) {
	within := e.scopes.of(namespace)
	return e.surveys.since(since, namespace+" "+within.options.LabelSelector, func() (*survey, error) {
		found, err := e.survey(ctx, namespace, within.options)
		if err != nil || within.isWholeIn(found) {
			return found, err
		}
		e.scopes.giveUp(namespace)
		return e.surveyed(ctx, namespace, since)
	})
}

func (e *Evacuator) survey(ctx context.Context, namespace string, within metav1.ListOptions) (*survey, error) {
	var picking selectors
	var beside errgroup.Group
	beside.Go(func() (err error) {
		picking, err = e.selectors.since(time.Now().Add(-selectorsMaxAge), namespace, func() (selectors, error) { return e.readSelectors(ctx, namespace) })
		return err
	})
	l, err := e.readWorkloads(ctx, namespace, within)
	if err = cmp.Or(err, beside.Wait()); err != nil {
		return nil, err
	}
	l.selectors = picking
	e.following.pace(namespace, len(l.pods))
	return newSurvey(l), nil
}

// readWorkloads lists owners after what they own, so that none is missing for being new. It reads no kind that no pod calls for.
func (e *Evacuator) readWorkloads(ctx context.Context, namespace string, within metav1.ListOptions) (l listing, err error) {
	l.pods, err = mirrored(ctx, e.following, e.pods.of(namespace), query[*corev1.Pod, *corev1.PodList]{
		source: e.client.Core.Pods(namespace), options: within, since: time.Now(), changed: e.following.hear,
	})
	if err == nil {
		err = e.readDeployments(ctx, namespace, within, &l)
	}
	if err == nil && slices.ContainsFunc(l.pods, func(pod *corev1.Pod) bool { return controlledBy(pod, "StatefulSet") }) {
		l.statefulSets, err = mirrored(ctx, e.following, e.statefulSets.of(namespace), query[*appsv1.StatefulSet, *appsv1.StatefulSetList]{
			source: e.client.Apps.StatefulSets(namespace), options: within, since: time.Now(),
		})
	}
	if err == nil && slices.ContainsFunc(l.pods, hasClaim) {
		l.claims, err = mirrored(ctx, e.following, e.claims.of(namespace), query[*corev1.PersistentVolumeClaim, *corev1.PersistentVolumeClaimList]{
			source: e.client.Core.PersistentVolumeClaims(namespace), since: time.Now(),
		})
	}
	if err == nil && slices.ContainsFunc(l.pods, func(pod *corev1.Pod) bool { return whyUnschedulable(pod) != "" && hasPlacementRules(pod) }) {
		l.nodes, err = e.allNodes.since(time.Now().Add(-selectorsMaxAge), "", func() (map[string]*corev1.Node, error) { return e.listNodes(ctx) })
	}
	return l, err
}

// readDeployments asks for ReplicaSets by hash, since most of a namespace's are old revisions with no pod.
// A new hash's ReplicaSet is listed after its pod, and the Deployments after that.
func (e *Evacuator) readDeployments(ctx context.Context, namespace string, within metav1.ListOptions, l *listing) (err error) {
	byHash, isNew := e.hashes.selecting(namespace, l.pods)
	if byHash == everything {
		return nil
	}
	l.replicaSets, err = mirrored(ctx, e.following, e.replicaSets.of(namespace), query[*appsv1.ReplicaSet, *appsv1.ReplicaSetList]{
		source: e.client.Apps.ReplicaSets(namespace), options: byHash, since: time.Now(), afresh: isNew,
	})
	if err == nil {
		l.deployments, err = mirrored(ctx, e.following, e.deployments.of(namespace), query[*appsv1.Deployment, *appsv1.DeploymentList]{
			source: e.client.Apps.Deployments(namespace), options: within, since: time.Now(), afresh: isNew,
		})
	}
	return err
}

// knownHashes only grow, so that a pod's going does not have the ReplicaSets listed again.
type knownHashes struct {
	mu          sync.Mutex
	byNamespace map[string]sets.Set[string]
}

// selecting has no selector if no pod of the namespace has been a Deployment's.
func (k *knownHashes) selecting(namespace string, pods []*corev1.Pod) (_ metav1.ListOptions, isNew bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byNamespace[namespace] == nil {
		k.byNamespace[namespace] = sets.New[string]()
	}
	hashes := k.byNamespace[namespace]
	before := hashes.Len()
	for _, pod := range pods {
		if hash := hashOf(pod); hash != "" || isReleased(pod) {
			hashes.Insert(hash)
		}
	}
	if hashes.Len() == 0 {
		return everything, false
	}
	return oneOf(hashLabel, hashes), hashes.Len() > before
}

func (e *Evacuator) readSelectors(ctx context.Context, namespace string) (found selectors, _ error) {
	var reading errgroup.Group
	reading.Go(func() error {
		budgets, err := e.client.Policy.PodDisruptionBudgets(namespace).List(ctx, everything)
		if err == nil {
			found.budgets = budgets.Items
		}
		return err
	})
	reading.Go(func() error {
		services, err := e.client.Core.Services(namespace).List(ctx, everything)
		if err == nil {
			found.services = services.Items
		}
		return err
	})
	reading.Go(func() error {
		policies, err := e.client.Networking.NetworkPolicies(namespace).List(ctx, everything)
		if err == nil {
			found.policies = policies.Items
		}
		return err
	})
	err := reading.Wait()
	return found, err
}

func (e *Evacuator) readDraining(ctx context.Context, since time.Time) (drainingNodes, error) {
	return e.drainingNodes.since(since, "", func() (drainingNodes, error) { return e.listDraining(ctx) })
}

func (e *Evacuator) listDraining(ctx context.Context) (drainingNodes, error) {
	nodes, err := mirrored(ctx, e.following, &e.leaving, query[*metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList]{
		source: e.client.Metadata.Resource(nodesResource), options: drainingOnly, since: time.Now(),
	})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	draining := drainingNodes{}
	for _, node := range nodes {
		if !hasLapsed(node, time.Now()) {
			draining[node.Name] = podsMovedOn(node)
		}
	}
	return draining, nil
}

// listNodes keeps only what placement depends on.
func (e *Evacuator) listNodes(ctx context.Context) (map[string]*corev1.Node, error) {
	nodes := map[string]*corev1.Node{}
	err := e.client.EachNode(ctx, kube.AllNodes, func(node *corev1.Node) {
		nodes[node.Name] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Spec: node.Spec}
	})
	return nodes, err
}

func pointersTo[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}
