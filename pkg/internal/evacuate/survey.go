package evacuate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

var errMoved = errors.New("it changed while it was being looked at")

// A survey is one namespace's pods by UID, each with its workload if it has one.
type survey map[types.UID]situation

// situate finds out what a pod's next step depends on, from reads begun no earlier than since.
func (e *Evacuator) situate(ctx context.Context, order Order, pod *corev1.Pod, since time.Time) situation {
	mayHaveDeployment := controlledBy(pod, "ReplicaSet") || isReleased(pod)
	// A pod whose time is up needs no survey, and must not wait for one.
	if !mayHaveDeployment || isTerminating(pod) || isFinished(pod) || timeIsUp(pod, order, time.Now()) {
		return situation{pod: pod}
	}
	found, err := e.surveys.since(since, pod.Namespace, func() (survey, error) { return e.survey(ctx, pod.Namespace) })
	if err != nil {
		return situation{pod: pod, unknown: fmt.Errorf("reading its namespace: %w", err)}
	}
	// The survey's copy of the pod is the one to judge: a list that shows it as released
	// was made after the release, and cannot count it as its own replacement.
	s, ok := found[pod.UID]
	if !ok {
		return situation{pod: pod, unknown: errMoved}
	}
	// The other nodes matter only to a pod that must take its turn to be released.
	if s.workload != nil && !isReleased(s.pod) && !order.Urgent {
		s.draining, s.unknown = e.drainingNodes.since(since, "", func() (sets.Set[string], error) { return e.listDraining(ctx) })
	}
	return s
}

// survey lists owners after what they own, so that none is missing for being new.
func (e *Evacuator) survey(ctx context.Context, namespace string) (survey, error) {
	pods, err := e.client.Core.Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	replicaSets, err := e.client.Metadata.Resource(appsv1.SchemeGroupVersion.WithResource("replicasets")).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	deployments, err := e.client.Apps.Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	claims, err := e.exclusiveClaims(ctx, namespace, pods.Items)
	if err != nil {
		return nil, err
	}
	return newSurvey(pods.Items, replicaSets.Items, deployments.Items, claims), nil
}

func newSurvey(pods []corev1.Pod, replicaSets []metav1.PartialObjectMetadata, deployments []appsv1.Deployment, claims sets.Set[string]) survey {
	byDeployment := map[types.UID]*workload{}
	for i := range deployments {
		if d := &deployments[i]; d.DeletionTimestamp == nil {
			byDeployment[d.UID] = &workload{deployment: d, exclusiveClaims: claims}
		}
	}
	byReplicaSet := map[types.UID]*workload{}
	for i := range replicaSets {
		if owner := metav1.GetControllerOfNoCopy(&replicaSets[i]); owner != nil {
			byReplicaSet[replicaSets[i].UID] = byDeployment[owner.UID]
		}
	}
	found := survey{}
	for i := range pods {
		pod := &pods[i]
		var w *workload
		// Without the label there is nothing to remove, and the ReplicaSet would adopt the pod again.
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && pod.Labels[hashLabel] != "" {
			w = byReplicaSet[owner.UID]
		}
		for _, owner := range pod.OwnerReferences {
			if w == nil && isReleased(pod) {
				w = byDeployment[owner.UID]
			}
		}
		if w != nil {
			w.pods = append(w.pods, pod)
		}
		found[pod.UID] = situation{pod: pod, workload: w}
	}
	return found
}

func (e *Evacuator) exclusiveClaims(ctx context.Context, namespace string, pods []corev1.Pod) (sets.Set[string], error) {
	exclusive := sets.New[string]()
	if !slices.ContainsFunc(pods, hasClaim) {
		return exclusive, nil
	}
	claims, err := e.client.Core.PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, claim := range claims.Items {
		if modes := claim.Spec.AccessModes; !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany) {
			exclusive.Insert(claim.Name)
		}
	}
	return exclusive, nil
}

func hasClaim(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

func (e *Evacuator) listDraining(ctx context.Context) (sets.Set[string], error) {
	nodes, err := e.client.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).
		List(ctx, metav1.ListOptions{LabelSelector: leavingKey + "=" + string(Draining)})
	if err != nil {
		return nil, fmt.Errorf("listing the nodes that are being drained: %w", err)
	}
	names := sets.New[string]()
	for _, node := range nodes.Items {
		names.Insert(node.Name)
	}
	return names, nil
}
