package fleet

import (
	"errors"
	"slices"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Cluster names the cluster of an instance that was given to lifeboat, or says why it is unmanaged.
// Without configured clusters the name is empty, and means the only cluster at hand.
func (i Instance) Cluster(c config.Config) (string, error) {
	if cluster, ok := c.ClusterOf(i.Group); ok {
		return cluster, nil
	}
	switch {
	case !i.Managed:
		return "", errors.New("it is in no configured group, and lacks the tag " + topology.ManagedTag + "=true")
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
