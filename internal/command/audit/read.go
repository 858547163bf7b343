// Package audit reads a cluster for `lifeboat audit`, with one request for each kind, and shows the report.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/audit"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// Run audits one namespace, or all if that is empty. It writes nothing.
func Run(ctx context.Context, client *kube.Client, namespace string, times audit.Times) (audit.Report, error) {
	r := &reader{client: client, namespace: namespace}
	r.Namespaces = map[string]*audit.Namespace{}
	// Owners are read after what they own, so that none is missing for being new.
	for _, read := range []func(context.Context){r.readPods, r.readOwners, r.readRules, r.readNodes, r.readBalancers} {
		if read(ctx); r.err != nil {
			return audit.Report{}, r.err
		}
	}
	report, err := audit.Run(r.Cluster, times, time.Now())
	report.Unread = slices.Compact(r.unread)
	return report, err
}

type reader struct {
	audit.Cluster
	client    *kube.Client
	namespace string
	// residents are those of all namespaces, if they may be listed.
	residents []*placement.Resident
	unread    []string
	err       error
}

// must reports whether a list without which no verdict would hold has worked.
func (r *reader) must(kind string, err error) bool {
	if err != nil {
		r.err = cmp.Or(r.err, fmt.Errorf("listing %s: %w", kind, err))
	}
	return err == nil
}

// may is must for a kind that the cluster need not have, and that the user need not have the right to list.
func (r *reader) may(kind string, err error) bool {
	if apierrors.IsForbidden(err) {
		r.unread = append(r.unread, kind)
	}
	return !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && r.must(kind, err)
}

// file hands each object to its namespace, if that has pods.
func file[T any, P interface {
	*T
	metav1.Object
}](r *reader, items []T, keep func(*audit.Namespace, P)) {
	for i := range items {
		item := P(&items[i])
		item.SetManagedFields(nil)
		if namespace := r.Namespaces[item.GetNamespace()]; namespace != nil {
			keep(namespace, item)
		}
	}
}

var all = metav1.ListOptions{}

// readPods reads those of other namespaces too, since they take up room.
func (r *reader) readPods(ctx context.Context) {
	unfinished := metav1.ListOptions{FieldSelector: kube.Unfinished}
	list, err := r.client.Core.Pods(metav1.NamespaceAll).List(ctx, unfinished)
	if r.namespace != "" && apierrors.IsForbidden(err) {
		r.unread = append(r.unread, "pods of other namespaces")
		list, err = r.client.Core.Pods(r.namespace).List(ctx, unfinished)
	}
	if !r.must("pods", err) {
		return
	}
	for i := range list.Items {
		pod := &list.Items[i]
		if resident := placement.ResidentOf(pod); resident != nil {
			r.residents = append(r.residents, resident)
		}
		if r.Namespaces[pod.Namespace] == nil && cmp.Or(r.namespace, pod.Namespace) == pod.Namespace {
			r.Namespaces[pod.Namespace] = &audit.Namespace{}
		}
	}
	file(r, list.Items, func(n *audit.Namespace, pod *corev1.Pod) { n.Pods = append(n.Pods, pod) })
}

func (r *reader) readOwners(ctx context.Context) {
	apps := r.client.Apps
	if list, err := apps.ReplicaSets(r.namespace).List(ctx, all); r.must("ReplicaSets", err) {
		// Most are old revisions. Copying the others lets those be freed.
		live := slices.DeleteFunc(list.Items, func(set appsv1.ReplicaSet) bool {
			return set.Status.Replicas == 0 && ptr.Deref(set.Spec.Replicas, 1) == 0
		})
		file(r, slices.Clone(live), func(n *audit.Namespace, set *appsv1.ReplicaSet) {
			n.ReplicaSets = append(n.ReplicaSets, set)
		})
	}
	if list, err := apps.Deployments(r.namespace).List(ctx, all); r.must("Deployments", err) {
		file(r, list.Items, func(n *audit.Namespace, d *appsv1.Deployment) { n.Deployments = append(n.Deployments, d) })
	}
	if list, err := apps.StatefulSets(r.namespace).List(ctx, all); r.must("StatefulSets", err) {
		file(r, list.Items, func(n *audit.Namespace, set *appsv1.StatefulSet) {
			n.StatefulSets = append(n.StatefulSets, set)
		})
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(r.Namespaces)), hasRollouts) {
		return
	}
	if list, err := r.client.Rollouts(r.namespace).List(ctx, all); r.may("Rollouts", err) {
		file(r, list.Items, func(n *audit.Namespace, item *unstructured.Unstructured) {
			n.Rollouts = append(n.Rollouts, kube.ParseRollouts([]*unstructured.Unstructured{item})...)
		})
	}
}

func hasRollouts(n *audit.Namespace) bool {
	return slices.ContainsFunc(n.Pods, func(pod *corev1.Pod) bool {
		return plan.HashLabelOf(pod) == plan.RolloutHashLabel
	})
}

func (r *reader) readRules(ctx context.Context) {
	core := r.client.Core
	if list, err := r.client.Policy.PodDisruptionBudgets(r.namespace).List(ctx, all); r.must("budgets", err) {
		file(r, list.Items, func(n *audit.Namespace, b *policyv1.PodDisruptionBudget) { n.PDBs = append(n.PDBs, *b) })
	}
	if list, err := core.PersistentVolumeClaims(r.namespace).List(ctx, all); r.must("PersistentVolumeClaims", err) {
		file(r, list.Items, func(n *audit.Namespace, c *corev1.PersistentVolumeClaim) { n.Claims = append(n.Claims, c) })
	}
	if list, err := core.ResourceQuotas(r.namespace).List(ctx, all); r.may("ResourceQuotas", err) {
		file(r, list.Items, func(n *audit.Namespace, q *corev1.ResourceQuota) { n.Quotas = append(n.Quotas, *q) })
	}
	if list, err := r.client.Networking.NetworkPolicies(r.namespace).List(ctx, all); r.may("NetworkPolicies", err) {
		file(r, list.Items, func(n *audit.Namespace, p *networkingv1.NetworkPolicy) { n.Policies = append(n.Policies, *p) })
	}
}

func (r *reader) readNodes(ctx context.Context) {
	cache := snapshot.Once(ctx, r.client)
	nodes, err := cache.Nodes(ctx, time.Time{})
	if !r.may("nodes", err) {
		return
	}
	var audited []*corev1.Pod
	for _, namespace := range r.Namespaces {
		audited = append(audited, namespace.Pods...)
	}
	r.Places, r.err = cache.Complete(ctx, placement.Objects{Nodes: nodes, Residents: r.residents}, audited, time.Time{})
	if r.err == nil {
		r.unread = append(r.unread, r.Places.Unread...)
	}
	// The places have needed the same lists, so this makes no request.
	if r.Nodes = nodes; r.err == nil && placement.NeedsOf(audited, nil).Storage && !slices.Contains(r.unread, "volumes") {
		r.Storage, r.err = cache.Storage(ctx, time.Time{})
	}
}

func (r *reader) readBalancers(ctx context.Context) {
	if list, err := r.client.Core.Services(r.namespace).List(ctx, all); r.may("Services", err) {
		file(r, list.Items, func(n *audit.Namespace, s *corev1.Service) { n.Services = append(n.Services, *s) })
	}
	if list, err := r.client.Networking.Ingresses(r.namespace).List(ctx, all); r.may("Ingresses", err) {
		file(r, list.Items, func(n *audit.Namespace, i *networkingv1.Ingress) { n.Ingresses = append(n.Ingresses, *i) })
	}
	for _, kind := range kube.TargetGroupBindings {
		bindings, err := r.client.Bindings(ctx, kind, r.namespace)
		// A refusal does not say whether the cluster has the kind, and annotations tell of most of its objects.
		if !apierrors.IsForbidden(err) && r.may("TargetGroupBindings", err) {
			file(r, bindings, func(n *audit.Namespace, b *plan.TargetGroupBinding) { n.Bindings = append(n.Bindings, *b) })
		}
	}
}
