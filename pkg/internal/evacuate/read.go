package evacuate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// selectorsMaxAge spares most passes the reading of objects that seldom change.
const selectorsMaxAge = 5 * time.Second

var (
	errMoved = errors.New("it changed while it was being looked at")

	everything    = metav1.ListOptions{}
	nodesResource = corev1.SchemeGroupVersion.WithResource("nodes")
)

func (e *Evacuator) podsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	pods, err := e.client.PodsOn(ctx, node)
	return pointersTo(pods), err
}

// look finds out what a pod's next step depends on, from reads begun no earlier than since.
// It also returns the copy of the pod to judge: a list that shows it as released
// was made after the release, and cannot count it as its own replacement.
func (e *Evacuator) look(ctx context.Context, order Order, pod *corev1.Pod, since time.Time) (view, *corev1.Pod) {
	// A pod whose time is up needs no survey, and must not wait for one.
	if order.whyLeave(pod) != "" || isTerminating(pod) || order.timeIsUp(pod, time.Now()) {
		return unsurveyed(order, pod, time.Now(), nil), pod
	}
	found, err := e.surveys.since(since, pod.Namespace, func() (*survey, error) { return e.survey(ctx, pod.Namespace) })
	if err != nil {
		return unsurveyed(order, pod, time.Now(), fmt.Errorf("reading its namespace: %w", err)), pod
	}
	if found.pods[pod.UID] == nil {
		return unsurveyed(order, pod, time.Now(), errMoved), pod
	}
	v := view{Order: order, survey: found, lessons: e.memory.lessons()}
	v.draining, v.unknown = e.drainingNodes.since(since, "", func() (sets.Set[string], error) { return e.listDraining(ctx) })
	v.now = time.Now()
	return v, found.pods[pod.UID]
}

// survey lists owners after what they own, so that none is missing for being new. It reads no kind that no pod calls for.
func (e *Evacuator) survey(ctx context.Context, namespace string) (*survey, error) {
	pods, err := e.client.Core.Pods(namespace).List(ctx, everything)
	if err != nil {
		return nil, err
	}
	l := listing{pods: pointersTo(pods.Items)}
	if err := e.readDeployments(ctx, namespace, &l); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(l.pods, func(pod *corev1.Pod) bool { return controlledBy(pod, "StatefulSet") }) {
		list, err := e.client.Apps.StatefulSets(namespace).List(ctx, everything)
		if err != nil {
			return nil, err
		}
		l.statefulSets = list.Items
	}
	if slices.ContainsFunc(l.pods, hasClaim) {
		list, err := e.client.Core.PersistentVolumeClaims(namespace).List(ctx, everything)
		if err != nil {
			return nil, err
		}
		l.claims = list.Items
	}
	recently := time.Now().Add(-selectorsMaxAge)
	if slices.ContainsFunc(l.pods, func(pod *corev1.Pod) bool { return repelsItself(pod) && lacksRoom(pod) }) {
		l.nodes, err = e.allNodes.since(recently, "", func() ([]metav1.PartialObjectMetadata, error) { return e.listNodes(ctx, "") })
		if err != nil {
			return nil, err
		}
	}
	l.selectors, err = e.selectors.since(recently, namespace, func() (selectors, error) { return e.readSelectors(ctx, namespace) })
	return newSurvey(l), err
}

// readDeployments asks for ReplicaSets by hash, since most of a namespace's are old revisions with no pod.
func (e *Evacuator) readDeployments(ctx context.Context, namespace string, l *listing) error {
	hashes := sets.New[string]()
	for _, pod := range l.pods {
		hashes.Insert(hashOf(pod))
	}
	if hashes.Delete("").Len() == 0 && !slices.ContainsFunc(l.pods, isReleased) {
		return nil
	}
	replicaSets, err := e.client.Apps.ReplicaSets(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: fmt.Sprintf("%s in (%s)", hashLabel, strings.Join(sets.List(hashes), ",")),
	})
	if err != nil {
		return err
	}
	deployments, err := e.client.Apps.Deployments(namespace).List(ctx, everything)
	if err != nil {
		return err
	}
	l.replicaSets, l.deployments = replicaSets.Items, deployments.Items
	return nil
}

func (e *Evacuator) readSelectors(ctx context.Context, namespace string) (selectors, error) {
	budgets, err := e.client.Policy.PodDisruptionBudgets(namespace).List(ctx, everything)
	if err != nil {
		return selectors{}, err
	}
	services, err := e.client.Core.Services(namespace).List(ctx, everything)
	if err != nil {
		return selectors{}, err
	}
	policies, err := e.client.Networking.NetworkPolicies(namespace).List(ctx, everything)
	if err != nil {
		return selectors{}, err
	}
	return selectors{budgets.Items, services.Items, policies.Items}, nil
}

func (e *Evacuator) listDraining(ctx context.Context) (sets.Set[string], error) {
	nodes, err := e.listNodes(ctx, leavingKey+"="+string(Draining))
	names := sets.New[string]()
	for i := range nodes {
		if !hasLapsed(&nodes[i], time.Now()) {
			names.Insert(nodes[i].Name)
		}
	}
	return names, err
}

func (e *Evacuator) listNodes(ctx context.Context, selector string) ([]metav1.PartialObjectMetadata, error) {
	nodes, err := e.client.Metadata.Resource(nodesResource).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	return nodes.Items, nil
}

func pointersTo[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}
