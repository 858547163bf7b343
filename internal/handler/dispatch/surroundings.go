package dispatch

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// surroundings are what AWS says about a batch's groups and instances.
// Without an answer a drain is only more cautious, so a failure holds nothing up.
type surroundings struct {
	// bystanders are the other instances that the groups are removing. Their own notices will follow.
	bystanders []owned
	// instances are the batch's own.
	instances map[string]fleet.Instance
	// groups is nil if they could not be described.
	groups map[string]fleet.Group
}

// owned is an instance of lifeboat's, and its cluster.
type owned struct {
	host    topology.Host
	cluster string
}

func (s surroundings) addTo(jobs []job.Job) []job.Job {
	for i, j := range jobs {
		group := s.groups[j.Group]
		jobs[i].Balanced, jobs[i].Paused = s.groups == nil || group.Balanced, group.Paused
		jobs[i].Stopped, jobs[i].Address = s.instances[j.Instance].Stopped, s.instances[j.Instance].Address
	}
	return jobs
}

func (h *Handler) askGroups(
	ctx context.Context, departures []departure,
) (bystanders []owned, groups map[string]fleet.Group) {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	names, noticed := sets.New[string](), sets.New[string]()
	for _, d := range departures {
		names.Insert(d.group)
		noticed.Insert(d.Instance)
	}
	groups, err := h.Fleet.Groups(ctx, sets.List(names.Delete("")))
	var others []fleet.Instance
	for name, group := range groups {
		for id, member := range group.Members {
			if member.State.Ends() && !noticed.Has(id) {
				others = append(others, fleet.Instance{Host: topology.Host{ID: id}, Group: name})
			}
		}
	}
	if err == nil {
		err = h.addTags(ctx, others)
	}
	if err != nil {
		h.Log.Warn("could not look for other leaving instances", "error", err)
	}
	for _, instance := range others {
		if cluster, unmanaged := instance.In(groups[instance.Group]).Cluster(h.Config); unmanaged == nil {
			bystanders = append(bystanders, owned{instance.Host, cluster})
		}
	}
	return bystanders, groups
}

func (h *Handler) askInstances(ctx context.Context, departures []departure) map[string]fleet.Instance {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	undescribed, found := sets.New[string](), map[string]fleet.Instance{}
	for _, d := range departures {
		if found[d.Instance] = d.described; !h.needsTags(d.Action.Group) {
			undescribed.Insert(d.Instance)
		}
	}
	instances, err := h.Fleet.Instances(ctx, sets.List(undescribed))
	if err != nil {
		h.Log.Warn("could not tell whether the instances still run", "error", err)
	}
	maps.Copy(found, instances)
	return found
}
