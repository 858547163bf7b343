package drain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// verifyTimeout is short, since every drain of the invocation waits for the answers.
const verifyTimeout = 1500 * time.Millisecond

// verify holds the jobs against what AWS says now, once per invocation. Without an answer each keeps what it last knew.
func (in *invocation) verify(ctx context.Context, jobs []job.Job) (kept []job.Job) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	var paused map[string]fleet.Group
	parallel.Do(func() { paused = in.askPauses(ctx, jobs) }, func() { in.instances = in.askInstances(ctx, jobs) })
	for _, j := range jobs {
		log := in.Log.With("cluster", j.Cluster, "instance", j.Instance)
		instance, described := in.instances[j.Instance]
		if err := whyNotOurs(j, instance, in.Config); err != nil {
			log.Warn("ignored", "kind", "job", "reason", err.Error())
			continue
		}
		if described {
			j.Stopped = instance.Stopped
		}
		if isPaused := paused[j.GroupName()].Paused; paused != nil && isPaused != j.Paused {
			j.Paused = isPaused
			log.Warn("the pause has changed", "group", j.GroupName(), "paused", j.Paused)
		}
		kept = append(kept, j)
	}
	return kept
}

// whyNotOurs keeps a job that was edited, or that has outlived its settings, from touching an unmanaged instance.
// The instance is zero if EC2 has said nothing of it.
func whyNotOurs(j job.Job, instance fleet.Instance, c config.Config) error {
	switch {
	case j.Hook != nil && j.Hook.Name != topology.TerminateHook:
		return fmt.Errorf("hook %.80q is not lifeboat's to answer", j.Hook.Name)
	case instance.ID == "":
		return nil
	case j.Hook != nil:
		// An instance on its way out may have lost its group's tag. Its heartbeats prove the group.
		instance.Group = cmp.Or(instance.Group, j.Hook.Group)
	}
	_, unmanaged := instance.Cluster(c)
	return unmanaged
}

// askPauses is nil if there is no answer.
func (in *invocation) askPauses(ctx context.Context, jobs []job.Job) map[string]fleet.Group {
	if !slices.ContainsFunc(jobs, func(j job.Job) bool { return j.GroupName() != "" }) {
		return nil
	}
	groups, err := in.Fleet.PausedGroups(ctx)
	if err != nil {
		in.Log.Warn("could not look for paused groups", "error", err)
	}
	return groups
}

func (in *invocation) askInstances(ctx context.Context, jobs []job.Job) map[string]fleet.Instance {
	ids := make([]string, len(jobs))
	for i, j := range jobs {
		ids[i] = j.Instance
	}
	instances, err := in.Fleet.Instances(ctx, ids)
	if err != nil {
		in.Log.Warn("could not describe the leaving instances", "instances", ids, "error", err)
	}
	return instances
}

// describe asks EC2 only if verify got no answer, since the whole account shares its limit.
func (in *invocation) describe(ctx context.Context, ids ...string) (map[string]fleet.Instance, error) {
	if in.instances == nil {
		return in.Fleet.Instances(ctx, ids)
	}
	found := maps.Clone(in.instances)
	maps.DeleteFunc(found, func(id string, _ fleet.Instance) bool { return !slices.Contains(ids, id) })
	return found, nil
}
