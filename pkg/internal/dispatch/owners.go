package dispatch

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/fleet"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/queue"
)

// owned is an instance of lifeboat's, and its cluster.
type owned struct {
	instance, cluster string
}

// ours keeps the departures of instances that were given to lifeboat.
func (h *Handler) ours(ctx context.Context, departures []departure, failures *queue.Failures) []departure {
	ctx, cancel := context.WithTimeout(ctx, ownershipTimeout)
	defer cancel()
	instances := make([]fleet.Instance, len(departures))
	for i, d := range departures {
		instances[i] = fleet.Instance{ID: d.Instance, Group: d.group}
	}
	describeErr := h.addTags(ctx, instances)
	var kept []departure
	for i, d := range departures {
		cluster, stranger := instances[i].Cluster(h.Config)
		switch {
		case stranger == nil:
			d.group, d.cluster = instances[i].Group, cluster
			kept = append(kept, d)
		case describeErr != nil:
			failures.Add(d.messageID, "could not tell whose the instance is", describeErr)
		default:
			h.drop(d, stranger.Error())
		}
	}
	return kept
}

// addTags asks EC2 about those instances whose group does not already settle whose they are.
func (h *Handler) addTags(ctx context.Context, instances []fleet.Instance) error {
	unsettled := sets.New[string]()
	for _, instance := range instances {
		if _, configured := h.Config.ClusterOf(instance.Group); !configured {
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

// bystanders finds the other instances that the departures' groups are removing.
// Their own notices will follow, so failing to find them holds nothing up.
func (h *Handler) bystanders(ctx context.Context, departures []departure) []owned {
	ctx, cancel := context.WithTimeout(ctx, inquiryTimeout)
	defer cancel()
	groups, noticed := sets.New[string](), sets.New[string]()
	for _, d := range departures {
		groups.Insert(d.group)
		noticed.Insert(d.Instance)
	}
	instances, err := h.Fleet.Terminating(ctx, sets.List(groups.Delete("")))
	if err == nil {
		instances = slices.DeleteFunc(instances, func(i fleet.Instance) bool { return noticed.Has(i.ID) })
		err = h.addTags(ctx, instances)
	}
	if err != nil {
		h.Log.Warn("could not look for other leaving instances", "error", err)
	}
	var found []owned
	for _, instance := range instances {
		if cluster, stranger := instance.Cluster(h.Config); stranger == nil {
			found = append(found, owned{instance.ID, cluster})
		}
	}
	return found
}
