package snapshot

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

const namesAtOnce = 16

// readWorkloads lists owners after what they own, so that none is missing for being new.
// It reads no kind that no pod calls for.
func (c *Cache) readWorkloads(namespace string, parts []part) (o plan.Objects, err error) {
	core, apps := c.Client.Core, c.Client.Apps
	o.Pods, err = listParts(c, core.Pods(namespace), parts,
		query[*corev1.Pod]{key: "pods in " + namespace, changed: c.wakeSiblings})

	// Most of a namespace's ReplicaSets are old revisions with no pod. A new hash has its owners listed again.
	byHash, since := c.hashesOf(namespace, o.Pods)
	if err == nil && byHash != everything {
		o.ReplicaSets, err = list(c.ctx, c, apps.ReplicaSets(namespace),
			query[*appsv1.ReplicaSet]{key: "replicasets in " + namespace, options: byHash, listedSince: since})
	}
	if err == nil {
		names := ownersOf(o.ReplicaSets, "Deployment").Union(ownersOf(o.Pods, "Deployment"))
		o.Deployments, err = listOwners(c, apps.Deployments(namespace), parts, names,
			query[*appsv1.Deployment]{key: "deployments in " + namespace, listedSince: since})
	}
	if err == nil {
		o.StatefulSets, err = listOwners(c, apps.StatefulSets(namespace), parts, ownersOf(o.Pods, "StatefulSet"),
			query[*appsv1.StatefulSet]{key: "statefulsets in " + namespace})
	}
	if err == nil && slices.ContainsFunc(o.Pods, hasClaim) {
		o.Claims, err = list(c.ctx, c, core.PersistentVolumeClaims(namespace),
			query[*corev1.PersistentVolumeClaim]{key: "claims in " + namespace})
	}
	return o, err
}

// listParts takes each object from the first part that picks it, so that siblings are seen as of one moment.
func listParts[T object, L runtime.Object](c *Cache, from source[L], parts []part, q query[T]) (all []T, _ error) {
	seen := sets.New[string]()
	for i, p := range parts {
		of := query[T]{fmt.Sprint(q.key, " part ", i), p.options(), q.listedSince, q.changed}
		items, err := list(c.ctx, c, from, of)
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
	for _, item := range found {
		names.Delete(item.GetName())
	}
	if names.Len() > mostValues {
		return list(c.ctx, c, from, q)
	}
	named, err := parallel.Map(sets.List(names), namesAtOnce, func(name string) ([]T, error) {
		byName := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()}
		return list(c.ctx, c, from, query[T]{key: q.key + " named " + name, options: byName})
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
			options = part{plan.HashLabel, n.hashes}.options()
		}
	})
	return options, grown
}
