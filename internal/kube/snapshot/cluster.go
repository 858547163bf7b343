package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// A census is the cluster's nodes and what runs on them.
type census struct {
	placement.Objects
	leaving sets.Set[string]
	// rivals are the pods of the leaving nodes that need room elsewhere.
	rivals []*corev1.Pod
}

func newCensus(nodes []*corev1.Node) *census {
	c := &census{Objects: placement.Objects{Nodes: nodes}, leaving: sets.New[string]()}
	for _, node := range nodes {
		if mark.StageOf(node) != "" {
			c.leaving.Insert(node.Name)
		}
	}
	return c
}

func (c *census) count(pod *corev1.Pod) {
	if r := placement.ResidentOf(pod); r != nil {
		c.Residents = append(c.Residents, r)
	}
	if c.leaving.Has(pod.Spec.NodeName) && (plan.Policy{}).NeedsRoom(pod) {
		c.rivals = append(c.rivals, pod)
	}
}

// rivalsOf leaves out the nodes' own pods, and those whose replacements had been asked for by then.
func (c *census) rivalsOf(nodes []string, then time.Time) []*corev1.Pod {
	return replacementsOf(slices.DeleteFunc(slices.Clone(c.rivals), func(pod *corev1.Pod) bool {
		return slices.Contains(nodes, pod.Spec.NodeName) || plan.ReleasedBefore(pod, then)
	}))
}

func (c *Cache) census(ctx context.Context, since time.Time) (*census, error) {
	return share(ctx, c, "all pods", since, func() (*census, error) {
		nodes, err := c.Nodes(c.ctx, since)
		if err != nil {
			return nil, err
		}
		all := newCensus(nodes)
		return all, c.Client.EachUnfinishedPod(c.ctx, all.count)
	})
}

// Cluster reads all that bears on where the pods can run, which takes a list of every pod.
func (c *Cache) Cluster(ctx context.Context, pods []*corev1.Pod, since time.Time) (*placement.Cluster, error) {
	return share(ctx, c, fmt.Sprint("cluster for ", placement.NeedsOf(pods, nil)), since,
		func() (*placement.Cluster, error) {
			all, err := c.census(c.ctx, since)
			if err != nil {
				return nil, err
			}
			return c.Complete(c.ctx, all.Objects, pods, since)
		})
}

// Surroundings are those of drains that have yet to begin. Quotas are among them if they may be read.
func (c *Cache) Surroundings(ctx context.Context, nodes []string, pods []*corev1.Pod) (s plan.Surroundings, err error) {
	now := c.ago(0)
	if s.Cluster, err = c.Cluster(ctx, pods, now); err != nil {
		return s, err
	}
	all, err := c.census(ctx, now)
	if err != nil {
		return s, err
	}
	s.Rivals = all.rivalsOf(nodes, c.clock.Now())
	quotas, err := c.quotas(ctx, metav1.NamespaceAll, now)
	s.Quotas = map[string][]corev1.ResourceQuota{}
	for _, quota := range quotas {
		s.Quotas[quota.Namespace] = append(s.Quotas[quota.Namespace], quota)
	}
	return s, err
}

// quotas finds none with a role that may not list them.
func (c *Cache) quotas(ctx context.Context, namespace string, since time.Time) ([]corev1.ResourceQuota, error) {
	return share(ctx, c, "quotas in "+namespace, since, func() ([]corev1.ResourceQuota, error) {
		list, err := c.Client.Core.ResourceQuotas(namespace).List(c.ctx, everything)
		if apierrors.IsForbidden(err) {
			return nil, nil
		}
		return list.Items, listing("ResourceQuotas", err)
	})
}

// Complete adds to nodes and their pods only the kinds on which the given pods' places depend.
// One that may not be listed is no error, but the cluster names it as Unread.
func (c *Cache) Complete(
	ctx context.Context, o placement.Objects, pods []*corev1.Pod, since time.Time,
) (*placement.Cluster, error) {
	var failure error
	isRead := func(kind string, err error) bool {
		if apierrors.IsForbidden(err) {
			o.Unread = append(o.Unread, kind)
		} else {
			failure = cmp.Or(failure, err)
		}
		return err == nil
	}
	needs := placement.NeedsOf(pods, o.Residents)
	if needs.Namespaces {
		if all, err := c.allNamespaces(ctx, since); isRead("namespaces", err) {
			o.Namespaces = all
		}
	}
	if needs.Storage {
		if storage, err := c.Storage(ctx, since); isRead("volumes", err) {
			o.Storage = storage
		}
	}
	if len(needs.ResourceClaimsIn) > 0 {
		if claims, err := c.resourceClaims(ctx, needs.ResourceClaimsIn); isRead("ResourceClaims", err) {
			o.ResourceClaims = claims
		}
	}
	if failure != nil {
		return nil, failure
	}
	return placement.New(o), nil
}

// Storage is that of the whole cluster.
func (c *Cache) Storage(ctx context.Context, since time.Time) (*placement.Storage, error) {
	var s placement.Storage
	var errs [4]error
	// Volumes come after their claims, so that none is missing for being new.
	s.Claims, errs[0] = c.claims(ctx, metav1.NamespaceAll, since)
	s.Volumes, errs[1] = c.volumes(ctx, since)
	s.Classes, errs[2] = c.classes(ctx, since)
	s.CSINodes, errs[3] = share(ctx, c, "all CSI nodes", since, func() ([]storagev1.CSINode, error) {
		list, err := c.Client.Storage.CSINodes().List(c.ctx, everything)
		return list.Items, listing("CSINodes", err)
	})
	return &s, cmp.Or(errs[:]...)
}

func (c *Cache) resourceClaims(
	ctx context.Context, namespaces []string,
) (map[types.NamespacedName]*resourcev1.ResourceClaim, error) {
	byName := map[types.NamespacedName]*resourcev1.ResourceClaim{}
	for _, namespace := range namespaces {
		claims, err := c.Client.ResourceClaims(ctx, namespace)
		if err != nil {
			return nil, listing("ResourceClaims", err)
		}
		for i, claim := range claims {
			byName[types.NamespacedName{Namespace: namespace, Name: claim.Name}] = &claims[i]
		}
	}
	return byName, nil
}
