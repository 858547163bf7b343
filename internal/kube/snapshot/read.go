package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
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
	var mu sync.Mutex
	var unplaced []*corev1.Pod
	parallel.Each(names.UnsortedList(), parallel.Unlimited, func(name string) {
		namespace, err := c.namespace(ctx, name)
		leaving, leavingErr := c.Leaving(ctx)
		mu.Lock()
		defer mu.Unlock()
		if err := cmp.Or(err, leavingErr); err != nil {
			s.Namespaces[name] = &plan.Namespace{Err: fmt.Errorf("reading its namespace: %w", err)}
			return
		}
		s.Namespaces[name], s.Draining = namespace, leaving.draining
		unplaced = append(unplaced, namespace.Unplaced(pods)...)
	})
	c.readNeighbours(ctx, s)
	s.Cluster = c.clusterFor(ctx, unplaced, order)
	return s
}

// clusterFor is nil if it is not worth reading, or could not be read. The replacements are then waited for.
func (c *Cache) clusterFor(ctx context.Context, unplaced []*corev1.Pod, order plan.Order) (cluster *placement.Cluster) {
	age := plan.SelectorsMaxAge
	if !slices.ContainsFunc(unplaced, placement.MayObstructItself) {
		// It can only show that the cause is unknown, which matters at the surge timeout.
		if age = time.Minute; len(unplaced) == 0 || c.IsUrgent || c.Pace().IsCrowded() {
			return nil
		}
	}
	// An eviction must not rest on what was read before the obstacle arose.
	times := append(slices.Collect(maps.Values(order.Obstructed)), c.ago(age))
	cluster, _ = c.Cluster(ctx, unplaced, slices.MaxFunc(times, time.Time.Compare))
	return cluster
}

// namespace reads more of it for as long as its scope turns out to leave something out.
func (c *Cache) namespace(ctx context.Context, name string) (*plan.Namespace, error) {
	var parts []part
	var since time.Time
	c.withState(name, func(n *namespaceState) { parts, since = n.scope.toRead(), n.distrusted })
	key := fmt.Sprint(name, "/", len(parts), "/", parts[0].key, "/", since.UnixNano())
	return share(ctx, c, key, c.tickBegan(), func() (*plan.Namespace, error) {
		var objects plan.Objects
		var selectors plan.Selectors
		var errs [2]error
		parallel.Do(
			func() { objects, errs[0] = c.readWorkloads(name, parts, since) },
			func() { selectors, errs[1] = c.selectors(c.ctx, name) })
		if err := cmp.Or(errs[:]...); err != nil {
			return nil, err
		}
		objects.Selectors = selectors
		found, isEnough := plan.NewNamespace(objects), true
		if found.NeedsQuotas() {
			found.Quotas, errs[0] = c.quotas(c.ctx, name, c.tickBegan())
		}
		if found.NeedsEndpoints() {
			errs[1] = c.readEndpoints(name, found)
		}
		if err := cmp.Or(errs[:]...); err != nil {
			return nil, err
		}
		c.withState(name, func(n *namespaceState) {
			c.podsRead, n.size = c.podsRead+len(objects.Pods)-n.size, len(objects.Pods)
			if parts[0].key != "" {
				found.EachSelector(n.scope.cover)
				isEnough = !n.scope.isWhole && len(n.scope.toRead()) == len(parts)
			}
		})
		if isEnough {
			return found, nil
		}
		return c.namespace(c.ctx, name)
	})
}

// tickBegan is the earliest that a read may have begun for a pass that begins now to share it.
func (c *Cache) tickBegan() time.Time { return c.ago(0).Truncate(c.Tick()) }

func (c *Cache) selectors(ctx context.Context, namespace string) (plan.Selectors, error) {
	age := plan.SelectorsMaxAge
	if c.Pace().IsCrowded() {
		// Dozens of batches would make more of these lists than writes.
		age *= 3
	}
	return share(ctx, c, "selectors in "+namespace, c.ago(age), func() (plan.Selectors, error) {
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
		found := plan.Selectors{PDBs: pdbs.Items, Services: services.Items, Policies: policies.Items}
		if len(found.Services) > 0 {
			found.Balancers, errs[0] = c.balancers(namespace)
		}
		return found, errs[0]
	})
}
