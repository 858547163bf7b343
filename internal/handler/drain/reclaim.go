package drain

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// surgeReclaimed detaches the batch's spot instances, so that their groups launch replacements now rather than once
// they are dead. It runs beside the drains and ends with the invocation. It returns those that need no further try.
func (in *invocation) surgeReclaimed(ctx context.Context, jobs []job.Job) sets.Set[string] {
	ctx, cancel := context.WithDeadline(ctx, in.ends)
	defer cancel()
	done := sets.New[string]()
	for _, j := range jobs {
		if j.Entries.Has(terms.Spot) && !j.Detached && time.Now().Before(j.Expires) {
			done.Insert(j.Instance)
		}
	}
	instances, instancesErr := in.describe(ctx, sets.List(done)...)
	groups, groupsErr := in.Fleet.GroupsOf(ctx, instances, in.Config)
	if err := errors.Join(instancesErr, groupsErr); err != nil {
		in.Log.Warn("could not ask for replacements", "instances", sets.List(done), "error", err)
		return nil
	}
	logOf := func(id string) *slog.Logger {
		j := jobs[slices.IndexFunc(jobs, func(j job.Job) bool { return j.Instance == id })]
		return in.Log.With("cluster", j.Cluster, "instance", id, "node", j.Node, "group", instances[id].Group)
	}
	detachable := map[string][]fleet.Instance{}
	for id, instance := range instances {
		if reason := instance.WhyNotDetach(groups[instance.Group], in.Config); reason != "" {
			logOf(id).Info("not detached", "reason", reason)
			if groups[instance.Group].Paused {
				done.Delete(id)
			}
		} else {
			detachable[instance.Group] = append(detachable[instance.Group], instance)
		}
	}
	for group, instances := range detachable {
		detached, err := in.detach(ctx, group, instances)
		for _, instance := range instances {
			if slices.Contains(detached, instance.ID) {
				logOf(instance.ID).Info("detached", "reason", "it is being reclaimed")
			} else {
				logOf(instance.ID).Warn("could not ask for a replacement", "error", err)
				done.Delete(instance.ID)
			}
		}
	}
	return done
}

// detach tags one by one, since an instance that is at its limit of tags would fail the call for all.
func (in *invocation) detach(
	ctx context.Context, group string, instances []fleet.Instance,
) (detached []string, err error) {
	for _, instance := range instances {
		tagErr := in.Fleet.Record(ctx, []fleet.Instance{instance}, func(r roll.Record) roll.Record {
			r.DetachedFrom = group
			if r.Progress.Stage == roll.Reclaimed {
				return r
			}
			return r.At(roll.Reclaimed, time.Now())
		})
		err = errors.Join(err, tagErr)
		if tagErr == nil {
			detached = append(detached, instance.ID)
		}
	}
	if detachErr := in.Fleet.Detach(ctx, group, detached); detachErr != nil {
		return nil, errors.Join(err, detachErr)
	}
	return detached, err
}
