package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

var everything = metav1.ListOptions{}

// Pods lists a node's. Listing those of all nodes before the first Read spares reading a namespace once for each.
func (c *Cache) Pods(ctx context.Context, node string) ([]*corev1.Pod, error) {
	pods, err := list(ctx, c, c.Client.Core.Pods(metav1.NamespaceAll), query[*corev1.Pod]{
		key: "pods on " + node, options: kube.OnNode(node), changed: func(*corev1.Pod) { c.wake(node) },
	})
	if err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", node, err)
	}
	c.track(pods)
	return pods, nil
}

// Read completes a snapshot of a node's pods. A namespace that cannot be read before ctx ends has an error in it.
func (c *Cache) Read(ctx context.Context, order plan.Order, pods []*corev1.Pod) plan.Snapshot {
	c.track(pods)
	s := plan.Snapshot{Pods: pods, Namespaces: map[string]*plan.Namespace{}}
	names := sets.New[string]()
	for _, pod := range pods {
		if order.Moves(pod) {
			names.Insert(pod.Namespace)
		}
	}
	// A fall-back must not rest on nodes that were read before the obstacle arose.
	nodesSince := slices.MaxFunc(append(slices.Collect(maps.Values(order.Obstructed)), c.ago(plan.SelectorsMaxAge)),
		time.Time.Compare)
	var mu sync.Mutex
	parallel.Each(names.UnsortedList(), parallel.Unlimited, func(name string) {
		var nodes map[string]*corev1.Node
		namespace, err := c.namespace(ctx, name)
		if err == nil && namespace.NeedsNodes {
			nodes, err = c.Nodes(ctx, nodesSince)
		}
		draining, drainingErr := c.draining(ctx)
		mu.Lock()
		defer mu.Unlock()
		if err := cmp.Or(err, drainingErr); err != nil {
			s.Namespaces[name] = &plan.Namespace{Err: fmt.Errorf("reading its namespace: %w", err)}
			return
		}
		s.Namespaces[name], s.Draining = namespace, draining
		if nodes != nil {
			s.Nodes = nodes
		}
	})
	return s
}

// namespace reads all of it if its scope turns out to leave something out.
func (c *Cache) namespace(ctx context.Context, name string) (*plan.Namespace, error) {
	var within scope
	c.withState(name, func(n *namespaceState) { within = n.scope })
	options := oneOf(within.key(), within[within.key()])
	return share(ctx, c, name+"/"+options.LabelSelector, c.tickBegan(), func() (*plan.Namespace, error) {
		var objects plan.Objects
		var selectors plan.Selectors
		var errs [2]error
		parallel.Do(
			func() { objects, errs[0] = c.readWorkloads(name, options) },
			func() { selectors, errs[1] = c.selectors(name) })
		if err := cmp.Or(errs[:]...); err != nil {
			return nil, err
		}
		objects.Selectors = selectors
		c.withState(name, func(n *namespaceState) {
			c.podsRead, n.size = c.podsRead+len(objects.Pods)-n.size, len(objects.Pods)
		})
		if found := plan.NewNamespace(objects); within.isWholeIn(found) {
			return found, nil
		}
		c.withState(name, func(n *namespaceState) { n.scope = scope{} })
		return c.namespace(c.ctx, name)
	})
}

// tickBegan is the earliest that a read may have begun for a pass that begins now to share it.
func (c *Cache) tickBegan() time.Time { return c.ago(0).Truncate(c.Tick()) }

// readWorkloads lists owners after what they own, so that none is missing for being new.
// It reads no kind that no pod calls for.
func (c *Cache) readWorkloads(namespace string, within metav1.ListOptions) (o plan.Objects, err error) {
	core, apps := c.Client.Core, c.Client.Apps
	o.Pods, err = list(c.ctx, c, core.Pods(namespace),
		query[*corev1.Pod]{key: "pods in " + namespace, options: within, changed: c.wakeSiblings})

	// Most of a namespace's ReplicaSets are old revisions with no pod. A new hash has its owners listed again.
	byHash, since := c.hashesOf(namespace, o.Pods)
	if err == nil && byHash != everything {
		o.ReplicaSets, err = list(c.ctx, c, apps.ReplicaSets(namespace),
			query[*appsv1.ReplicaSet]{key: "replicasets in " + namespace, options: byHash, listedSince: since})
	}
	if err == nil && byHash != everything {
		o.Deployments, err = list(c.ctx, c, apps.Deployments(namespace),
			query[*appsv1.Deployment]{key: "deployments in " + namespace, options: within, listedSince: since})
	}
	isStateful := func(pod *corev1.Pod) bool { return plan.IsControlledBy(pod, "StatefulSet") }
	if err == nil && slices.ContainsFunc(o.Pods, isStateful) {
		o.StatefulSets, err = list(c.ctx, c, apps.StatefulSets(namespace),
			query[*appsv1.StatefulSet]{key: "statefulsets in " + namespace, options: within})
	}
	if err == nil && slices.ContainsFunc(o.Pods, hasClaim) {
		o.Claims, err = list(c.ctx, c, core.PersistentVolumeClaims(namespace),
			query[*corev1.PersistentVolumeClaim]{key: "claims in " + namespace})
	}
	return o, err
}

func hasClaim(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// hashesOf has no selector if no pod of the namespace has been a Deployment's. It keeps the hashes of pods that
// have gone, so that the ReplicaSets are not listed again for that. The time is zero unless a hash is new.
func (c *Cache) hashesOf(namespace string, pods []*corev1.Pod) (options metav1.ListOptions, grown time.Time) {
	c.withState(namespace, func(n *namespaceState) {
		for _, pod := range pods {
			if hash := plan.HashOf(pod); (hash != "" || plan.IsReleased(pod)) && !n.hashes.Has(hash) {
				n.hashes, grown = n.hashes.Insert(hash), c.clock.Now()
			}
		}
		if n.hashes.Len() > 0 {
			options = oneOf(plan.HashLabel, n.hashes)
		}
	})
	return options, grown
}

func (c *Cache) selectors(namespace string) (plan.Selectors, error) {
	return share(c.ctx, c, "selectors in "+namespace, c.ago(plan.SelectorsMaxAge), func() (plan.Selectors, error) {
		var pdbs *policyv1.PodDisruptionBudgetList
		var services *corev1.ServiceList
		var policies *networkingv1.NetworkPolicyList
		var errs [3]error
		parallel.Do(
			func() { pdbs, errs[0] = c.Client.Policy.PodDisruptionBudgets(namespace).List(c.ctx, everything) },
			func() { services, errs[1] = c.Client.Core.Services(namespace).List(c.ctx, everything) },
			func() { policies, errs[2] = c.Client.Networking.NetworkPolicies(namespace).List(c.ctx, everything) })
		if err := cmp.Or(errs[:]...); err != nil {
			return plan.Selectors{}, err
		}
		return plan.Selectors{PDBs: pdbs.Items, Services: services.Items, Policies: policies.Items}, nil
	})
}
