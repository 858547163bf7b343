package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Cluster names the cluster of an instance that was given to lifeboat, or says why it is unmanaged.
// Without configured clusters the name is empty, and means the only cluster at hand.
func (i Instance) Cluster(c config.Config) (string, error) {
	installation := topology.InstallationOf(c)
	switch cluster, isListed := c.ClusterOf(i.Group); {
	case i.Claim.IsAgainst(installation):
		return "", fmt.Errorf("the tag %s gives it to %s", i.Claim.By.TagText(), i.Claim.By)
	case isListed:
		return cluster, nil
	case !i.Claim.IsMade:
		return "", errors.New("it is in no configured group, and lacks the tag " + installation.TagText())
	case len(c.Clusters) == 0:
		return "", nil
	case len(c.Clusters) == 1:
		return c.Clusters[0].Name, nil
	}
	matches := slices.DeleteFunc(slices.Clone(c.Clusters), func(cluster config.Cluster) bool {
		return !slices.Contains(i.Clusters, cluster.Name)
	})
	if len(matches) != 1 {
		return "", errors.New("its kubernetes.io/cluster/ tags do not name exactly one configured cluster")
	}
	return matches[0].Name, nil
}

// In gives an instance with no tag of lifeboat's its group's. Tagging a group does not tag its running instances.
func (i Instance) In(group Group) Instance {
	if !i.Claim.IsTagged && group.Claim.IsMade {
		i.Claim, i.Inherits = group.Claim, true
		if len(i.Clusters) == 0 {
			i.Clusters = group.Clusters
		}
	}
	return i
}

// inherit looks up the groups that could claim an instance. If that fails, it removes the instances in question,
// which must not pass for unmanaged.
func (f *Fleet) inherit(ctx context.Context, instances map[string]Instance) error {
	isInQuestion := func(i Instance) bool {
		return !i.Claim.IsTagged && i.Group != "" && !slices.Contains(f.listed, i.Group)
	}
	var names []string
	for _, instance := range instances {
		if isInQuestion(instance) && !slices.Contains(names, instance.Group) {
			names = append(names, instance.Group)
		}
	}
	groups, err := f.Groups(ctx, names)
	for id, instance := range instances {
		if err != nil && isInQuestion(instance) {
			delete(instances, id)
		} else {
			instances[id] = instance.In(groups[instance.Group])
		}
	}
	return err
}

// Adopt gives the instances that inherit their group's tag that tag. It needs an operator's rights.
func (f *Fleet) Adopt(ctx context.Context, instances []Instance) error {
	heirs := map[topology.Installation][]string{}
	for _, instance := range instances {
		if instance.Inherits {
			heirs[instance.Claim.By] = append(heirs[instance.Claim.By], instance.ID)
		}
	}
	for installation, ids := range heirs {
		key, value := installation.Tag()
		if err := f.changeTags(ctx, ids, []ec2types.Tag{{Key: &key, Value: &value}}, nil); err != nil {
			return err
		}
	}
	return nil
}
