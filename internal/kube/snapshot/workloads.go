package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

const namesAtOnce = 16

func (c *Cache) readWorkloads(namespace string, parts []part, since time.Time) (plan.Objects, error) {
	pods, err := listParts(c, c.Client.Core.Pods(namespace), parts, c.podsIn(namespace, since))
	if err != nil {
		return plan.Objects{}, err
	}
	return c.readOwners(namespace, parts, pods)
}

func (c *Cache) podsIn(namespace string, since time.Time) query[*corev1.Pod] {
	return query[*corev1.Pod]{
		key: "pods in " + namespace, listedSince: since, changed: c.wakeSiblings,
		journaled: func(j *journal) { c.withState(namespace, func(n *namespaceState) { n.keep(j) }) },
	}
}

func (q query[T]) of(index int, p part) query[T] {
	q.key, q.options, q.part = fmt.Sprint(q.key, " part ", index), p.options(), p
	return q
}

// Owners is a snapshot of one pod, its owners and its claims. That takes two requests, where Read takes seven.
func (c *Cache) Owners(pod *corev1.Pod) plan.Snapshot {
	pods := []*corev1.Pod{pod}
	c.track(pods)
	var parts []part
	c.withState(pod.Namespace, func(n *namespaceState) { parts = n.scope.toRead() })
	objects, err := c.readOwners(pod.Namespace, parts, pods)
	namespace := plan.NewNamespace(objects)
	namespace.Err = err
	return plan.Snapshot{Pods: pods, Namespaces: map[string]*plan.Namespace{pod.Namespace: namespace}}
}

// readOwners lists owners after what they own, so that none is missing for being new.
// It reads no kind that no pod calls for.
func (c *Cache) readOwners(namespace string, parts []part, pods []*corev1.Pod) (plan.Objects, error) {
	o, apps := plan.Objects{Pods: pods}, c.Client.Apps
	var since time.Time
	var errs [5]error
	ownersOfKind := func(kind string) sets.Set[string] { return ownersOf(o.ReplicaSets, kind).Union(ownersOf(pods, kind)) }
	deployments := func() {
		o.Deployments, errs[0] = listOwners(c, apps.Deployments(namespace), parts, ownersOfKind("Deployment"),
			query[*appsv1.Deployment]{key: "deployments in " + namespace, listedSince: since})
	}
	rollouts := func() { o.Rollouts, errs[1] = c.rollouts(namespace, parts, ownersOfKind(plan.RolloutKind.Kind), since) }
	parallel.Do(
		func() {
			if o.ReplicaSets, since, errs[2] = c.replicaSets(namespace, pods); errs[2] == nil {
				parallel.Do(deployments, rollouts)
			}
		},
		func() {
			o.StatefulSets, errs[3] = listOwners(c, apps.StatefulSets(namespace), parts, ownersOf(pods, "StatefulSet"),
				query[*appsv1.StatefulSet]{key: "statefulsets in " + namespace})
		},
		func() {
			if slices.ContainsFunc(pods, hasClaim) {
				o.Claims, errs[4] = list(c.ctx, c, c.Client.Core.PersistentVolumeClaims(namespace),
					query[*corev1.PersistentVolumeClaim]{key: "claims in " + namespace})
			}
		})
	return o, cmp.Or(errs[:]...)
}

// listParts takes each object from the first part that picks it, so that siblings are seen as of one moment.
func listParts[T object, L runtime.Object](c *Cache, from source[L], parts []part, q query[T]) (all []T, _ error) {
	seen := sets.New[string]()
	for i, p := range parts {
		items, err := list(c.ctx, c, from, q.of(i, p))
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if !seen.Has(item.GetName()) && !slices.ContainsFunc(parts[:i], func(p part) bool { return p.picks(item) }) {
				all, seen = append(all, item), seen.Insert(item.GetName())
			}
		}
	}
	return all, nil
}

// listOwners finds most workloads by their pods' labels, and asks for the others by name.
func listOwners[T object, L runtime.Object](
	c *Cache, from source[L], parts []part, names sets.Set[string], q query[T],
) ([]T, error) {
	if names.Len() == 0 {
		return nil, nil
	}
	found, err := listParts(c, from, parts, q)
	if err != nil || parts[0].key == "" {
		return found, err
	}
	return withNamed(c, from, found, names, q)
}

// withNamed adds those of the names that have not been found.
func withNamed[T object, L runtime.Object](
	c *Cache, from source[L], found []T, names sets.Set[string], q query[T],
) ([]T, error) {
	for _, item := range found {
		names.Delete(item.GetName())
	}
	if names.Len() > mostValues {
		return list(c.ctx, c, from, q)
	}
	named, err := parallel.Map(sets.List(names), namesAtOnce, func(name string) ([]T, error) {
		return list(c.ctx, c, from, query[T]{key: q.key + " named " + name, options: kube.Named(name)})
	})
	return append(found, slices.Concat(named...)...), err
}

func ownersOf[T object](items []T, kind string) sets.Set[string] {
	names := sets.New[string]()
	for _, item := range items {
		for _, owner := range item.GetOwnerReferences() {
			if owner.Kind == kind {
				names.Insert(owner.Name)
			}
		}
	}
	return names
}

func hasClaim(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// replicaSets goes by the pods' hashes, since most of a namespace's are old revisions with no pod.
// The time is zero unless a hash is new, which has its owners listed again.
func (c *Cache) replicaSets(namespace string, pods []*corev1.Pod) (all []*appsv1.ReplicaSet, _ time.Time, _ error) {
	from, key := c.Client.Apps.ReplicaSets(namespace), "replicasets in "+namespace
	byHash, since := c.hashesOf(namespace, pods)
	for label, options := range byHash {
		found, err := list(c.ctx, c, from,
			query[*appsv1.ReplicaSet]{key: key + " by " + label, options: options, listedSince: since})
		if err != nil {
			return nil, since, err
		}
		all = append(all, found...)
	}
	hashless := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return plan.HashOf(pod) != "" })
	all, err := withNamed(c, from, all, ownersOf(hashless, "ReplicaSet"), query[*appsv1.ReplicaSet]{key: key})
	return all, since, err
}

// hashesOf has a selector for each label that is in use. It keeps the hashes of pods that
// have gone, so that the ReplicaSets are not listed again for that.
func (c *Cache) hashesOf(namespace string, pods []*corev1.Pod) (_ map[string]metav1.ListOptions, grown time.Time) {
	byLabel := map[string]metav1.ListOptions{}
	c.withState(namespace, func(n *namespaceState) {
		for _, pod := range pods {
			label, hash := plan.HashLabelOf(pod), plan.HashOf(pod)
			if (hash != "" || plan.IsReleased(pod)) && !n.hashes[label].Has(hash) {
				n.hashes[label], grown = withValues(n.hashes[label], []string{hash}), c.clock.Now()
			}
		}
		for label, hashes := range n.hashes {
			byLabel[label] = part{label, hashes}.options()
		}
	})
	return byLabel, grown
}

// rollouts finds none with a role that may not list them, so that their pods are evicted rather than stuck.
func (c *Cache) rollouts(
	namespace string, parts []part, names sets.Set[string], since time.Time,
) (parsed []*plan.Rollout, _ error) {
	err := c.ifServed("rollouts in "+namespace, func() error {
		found, err := listOwners(c, c.Client.Rollouts(namespace), parts, names,
			query[*unstructured.Unstructured]{key: "rollouts in " + namespace, listedSince: since})
		parsed = kube.ParseRollouts(found)
		return err
	})
	return parsed, err
}
