// Package discover finds a cluster's groups, and drafts a lifeboat.yaml for them.
package discover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// A Cluster is a name and its groups, in order.
type Cluster struct {
	Name   string
	Groups []fleet.Group
}

// ByName goes by the groups' tags alone.
func ByName(ctx context.Context, f *fleet.Fleet, name string) (Cluster, error) {
	groups, err := f.GroupsIn(ctx, name)
	if err == nil && len(groups) == 0 {
		err = fmt.Errorf("no Auto Scaling group has the tag kubernetes.io/cluster/%s: "+
			"check the name, the account and the region", name)
	}
	return newCluster(name, groups), err
}

// ByNodes also finds the groups that lack the cluster's tag. It takes the cluster's name from the instances' tags.
func ByNodes(ctx context.Context, f *fleet.Fleet, client *kube.Client) (Cluster, error) {
	var ids []string
	controlPlane := sets.New[string]()
	err := client.EachNode(ctx, kube.AllNodes, func(node *corev1.Node) {
		if id := kube.InstanceOf(node); notice.IsInstanceID(id) {
			if ids = append(ids, id); kube.IsControlPlane(node) {
				controlPlane.Insert(id)
			}
		}
	})
	if err != nil {
		return Cluster{}, err
	}
	instances, err := f.Instances(ctx, ids)
	if err != nil {
		return Cluster{}, err
	}
	names, groupNames := sets.New[string](), sets.New[string]()
	for _, instance := range instances {
		names.Insert(instance.Clusters...)
		groupNames.Insert(instance.Group)
	}
	switch groupNames.Delete(""); {
	case groupNames.Len() == 0:
		return Cluster{}, errors.New("none of the cluster's nodes is in an Auto Scaling group of this account and region: " +
			"check AWS_PROFILE and AWS_REGION")
	case names.Len() != 1:
		return Cluster{}, fmt.Errorf("the instances' kubernetes.io/cluster/ tags do not name one cluster, but [%s]: "+
			"run `lifeboat init CLUSTER`", strings.Join(sets.List(names), ", "))
	}
	name := sets.List(names)[0]
	// A group that is scaled to zero has no node to be found by.
	groups, taggedErr := f.GroupsIn(ctx, name)
	ofNodes, ofNodesErr := f.Groups(ctx, sets.List(groupNames))
	if err := errors.Join(taggedErr, ofNodesErr); err != nil {
		return Cluster{}, err
	}
	for groupName, group := range ofNodes {
		group.ControlPlane = group.ControlPlane || controlPlane.HasAny(slices.Collect(maps.Keys(group.Members))...)
		groups[groupName] = group
	}
	return newCluster(name, groups), nil
}

func newCluster(name string, groups map[string]fleet.Group) Cluster {
	return Cluster{
		name, slices.SortedFunc(maps.Values(groups), func(a, b fleet.Group) int { return strings.Compare(a.Name, b.Name) }),
	}
}
