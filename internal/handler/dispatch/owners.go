package dispatch

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// ours keeps the departures of instances that were given to lifeboat, and drops the others.
func (h *Handler) ours(
	ctx context.Context, departures []departure, failures *queue.Failures,
) (kept, dropped []departure) {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	instances := make([]fleet.Instance, len(departures))
	for i, d := range departures {
		instances[i] = fleet.Instance{Host: topology.Host{ID: d.Instance}, Group: d.group}
	}
	describeErr := h.addTags(ctx, instances)
	for i, d := range departures {
		cluster, unmanaged := instances[i].Cluster(h.Config)
		d.described = instances[i]
		switch {
		case unmanaged == nil:
			d.group, d.cluster = instances[i].Group, cluster
			kept = append(kept, d)
		case describeErr != nil:
			failures.Add(d.messageID, "could not tell whose the instance is", describeErr)
		default:
			h.drop(d, unmanaged.Error())
			dropped = append(dropped, d)
		}
	}
	return kept, dropped
}

func (h *Handler) needsTags(group string) bool {
	_, configured := h.Config.ClusterOf(group)
	return !configured
}

// addTags asks EC2 about those instances whose group does not already settle whose they are.
func (h *Handler) addTags(ctx context.Context, instances []fleet.Instance) error {
	unsettled := sets.New[string]()
	for _, instance := range instances {
		if h.needsTags(instance.Group) {
			unsettled.Insert(instance.ID)
		}
	}
	described, err := h.Fleet.Instances(ctx, sets.List(unsettled))
	for i, instance := range instances {
		if tagged, ok := described[instance.ID]; ok {
			tagged.Group = cmp.Or(instance.Group, tagged.Group)
			instances[i] = tagged
		}
	}
	return err
}

// unclaimed drops the departures from a listed group that a tag gives to another installation.
func (h *Handler) unclaimed(candidates []*candidate, around surroundings) []*candidate {
	return slices.DeleteFunc(candidates, func(c *candidate) bool {
		claim := around.instances[c.Instance].In(around.groups[c.group]).Claim
		isAnothers := claim.IsAgainst(topology.InstallationOf(h.Config))
		if isAnothers {
			h.drop(c.departure, "a tag gives it to "+claim.By.String())
		}
		return isAnothers
	})
}
