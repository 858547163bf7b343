package retire

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/fleet"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/roll"
)

// surgeReclaimed detaches the batch's spot instances, so that their groups launch replacements now rather than once
// they are dead. It runs beside the drains and ends with the slice. It returns those that need no further try.
func (s *slice) surgeReclaimed(ctx context.Context, jobs []job.Job) sets.Set[string] {
	ctx, cancel := context.WithDeadline(ctx, s.ends)
	defer cancel()
	done := sets.New[string]()
	for _, j := range jobs {
		if j.Spot && !j.Surged && time.Now().Before(j.Expires) {
			done.Insert(j.Instance)
		}
	}
	instances, instancesErr := s.Fleet.Instances(ctx, sets.List(done))
	groups, groupsErr := s.Fleet.GroupsOf(ctx, instances, s.Config)
	if err := errors.Join(instancesErr, groupsErr); err != nil {
		s.Log.Warn("could not ask for replacements", "instances", sets.List(done), "error", err)
		return nil
	}
	detachable := map[string][]fleet.Instance{}
	for id, instance := range instances {
		if reason := whyNotDetach(instance, groups[instance.Group], s.Config); reason != "" {
			s.Log.Info("not detached", "instance", id, "reason", reason)
		} else {
			detachable[instance.Group] = append(detachable[instance.Group], instance)
		}
	}
	for group, instances := range detachable {
		detached, err := s.detach(ctx, group, instances)
		for _, instance := range instances {
			if slices.Contains(detached, instance.ID) {
				s.Log.Info("detached", "instance", instance.ID, "group", group, "reason", "it is being reclaimed")
			} else {
				s.Log.Warn("could not ask for a replacement", "instance", instance.ID, "group", group, "error", err)
				done.Delete(instance.ID)
			}
		}
	}
	return done
}

// detach tags one by one, since an instance that is at its limit of tags would fail the call for all.
func (s *slice) detach(ctx context.Context, group string, instances []fleet.Instance) (detached []string, err error) {
	for _, instance := range instances {
		tagErr := s.Fleet.Record(ctx, []fleet.Instance{instance}, func(r roll.Record) roll.Record {
			if r.DetachedFrom = group; r.Progress.Stage == roll.Reclaimed {
				return r
			}
			return r.At(roll.Reclaimed, time.Now())
		})
		if err = errors.Join(err, tagErr); tagErr == nil {
			detached = append(detached, instance.ID)
		}
	}
	if detachErr := s.Fleet.Detach(ctx, group, detached); detachErr != nil {
		return nil, errors.Join(err, detachErr)
	}
	return detached, err
}

func whyNotDetach(instance fleet.Instance, group fleet.Group, c config.Config) string {
	cluster, stranger := instance.Cluster(c)
	switch {
	case stranger != nil:
		return stranger.Error()
	case group.Members[instance.ID].State != roll.InService:
		return "it is not in service in a group"
	case group.Rebalances:
		return "its group has Capacity Rebalancing, and launches a replacement by itself"
	case instance.ControlPlane || c.Cluster(cluster).LimitsOf(group.Name).ControlPlane:
		return "a control-plane group never surges"
	case instance.Unreadable != nil:
		return instance.Unreadable.Error()
	}
	return group.Unable()
}
