package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/gate"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// Machine reads what the gates need for a node. It takes no watch's word, since the machine may be ended on it.
func (c *Cache) Machine(
	ctx context.Context, node *corev1.Node, replacement gate.Replacement, since time.Time,
) (gate.Machine, error) {
	m := gate.Machine{Node: node, Replacement: replacement}
	var errs [3]error
	var placed, waiting []*corev1.Pod
	placed, errs[0] = c.Client.PodsOn(ctx, node.Name)
	waiting, errs[1] = share(ctx, c, "pods with no node", since, func() ([]*corev1.Pod, error) {
		return c.Client.PodsOn(c.ctx, "")
	})
	m.Pods = slices.Concat(placed, waiting)
	m.Disposable, errs[2] = c.DisposableNamespaces(ctx, since)
	if err := cmp.Or(errs[:]...); err != nil {
		return m, err
	}
	return c.withStorage(ctx, m, since)
}

// Workload reads one that has been moved off a node. It asks how many pods that wants only if it has fewer than before.
func (c *Cache) Workload(ctx context.Context, moved mark.Moved, node string) (gate.Workload, error) {
	w := gate.Workload{Moved: moved, Wanted: moved.Ready}
	list, err := c.Client.Core.Pods(moved.Namespace).List(ctx, metav1.ListOptions{LabelSelector: moved.Selector})
	if err != nil {
		return w, listing("pods", err)
	}
	for i := range list.Items {
		w.Pods = append(w.Pods, &list.Items[i])
	}
	if w.Lacks(node) > 0 {
		w.Wanted, err = c.Client.Replicas(ctx, moved.Kind, moved.Namespace, moved.Name)
	}
	return w, listing(moved.Kind+"s", err)
}

// LocalVolumes lists those that go with the node. Where it has none, that takes one request for all nodes.
func (c *Cache) LocalVolumes(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) ([]history.Volume, error) {
	m, err := c.withStorage(ctx, gate.Machine{Node: node}, c.ago(time.Minute))
	m.Pods = pods
	return m.LocalVolumes(), err
}

func (c *Cache) withStorage(ctx context.Context, m gate.Machine, since time.Time) (gate.Machine, error) {
	volumes, err := c.volumes(ctx, since)
	namespaces := sets.New[string]()
	for _, pv := range volumes {
		if gate.NamesNode(pv, m.Node) {
			if m.Volumes = append(m.Volumes, pv); pv.Spec.ClaimRef != nil {
				namespaces.Insert(pv.Spec.ClaimRef.Namespace)
			}
		}
	}
	if err != nil || !m.IsNamed() {
		return m, err
	}
	nodes, nodesErr := c.Nodes(ctx, since)
	for _, node := range nodes {
		if node.Name != m.Node.Name && mark.StageOf(node) == "" {
			m.Staying = append(m.Staying, node)
		}
	}
	var claimsErr, classesErr error
	for namespace := range namespaces {
		claims, err := c.claims(ctx, namespace, since)
		m.Claims, claimsErr = append(m.Claims, claims...), cmp.Or(claimsErr, err)
	}
	m.Classes, classesErr = c.classes(ctx, since)
	return m, cmp.Or(nodesErr, claimsErr, classesErr)
}

// DisposableNamespaces goes by a list that began no earlier than since.
func (c *Cache) DisposableNamespaces(ctx context.Context, since time.Time) (sets.Set[string], error) {
	namespaces, err := c.allNamespaces(ctx, since)
	names := sets.New[string]()
	for i := range namespaces {
		if plan.IsDisposable(&namespaces[i]) {
			names.Insert(namespaces[i].Name)
		}
	}
	return names, err
}

func (c *Cache) allNamespaces(ctx context.Context, since time.Time) ([]corev1.Namespace, error) {
	return share(ctx, c, "all namespaces", since, func() ([]corev1.Namespace, error) {
		list, err := c.Client.Core.Namespaces().List(c.ctx, everything)
		return list.Items, listing("namespaces", err)
	})
}

func (c *Cache) volumes(ctx context.Context, since time.Time) ([]*corev1.PersistentVolume, error) {
	return share(ctx, c, "all volumes", since, func() (volumes []*corev1.PersistentVolume, _ error) {
		err := c.Client.EachVolume(c.ctx, func(pv *corev1.PersistentVolume) {
			pv.ManagedFields, volumes = nil, append(volumes, pv)
		})
		return volumes, listing("PersistentVolumes", err)
	})
}

func (c *Cache) claims(ctx context.Context, namespace string, since time.Time) ([]corev1.PersistentVolumeClaim, error) {
	return share(ctx, c, "all claims in "+namespace, since, func() ([]corev1.PersistentVolumeClaim, error) {
		list, err := c.Client.Core.PersistentVolumeClaims(namespace).List(c.ctx, metav1.ListOptions{})
		return list.Items, listing("PersistentVolumeClaims", err)
	})
}

func (c *Cache) classes(ctx context.Context, since time.Time) ([]storagev1.StorageClass, error) {
	return share(ctx, c, "all classes", since, func() ([]storagev1.StorageClass, error) {
		list, err := c.Client.Storage.StorageClasses().List(c.ctx, everything)
		return list.Items, listing("StorageClasses", err)
	})
}

func listing(kind string, err error) error {
	if err != nil {
		return fmt.Errorf("listing %s: %w", kind, err)
	}
	return nil
}
