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

// verifyTimeout is short, since every drain of the slice waits for the answers.
const verifyTimeout = 1500 * time.Millisecond

// verify holds the jobs against what AWS says now, once per slice. Without an answer each keeps what it last knew.
func (s *slice) verify(ctx context.Context, jobs []job.Job) (kept []job.Job) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	var paused map[string]fleet.Group
	parallel.Do(func() { paused = s.askPauses(ctx, jobs) }, func() { s.instances = s.askInstances(ctx, jobs) })
	for _, j := range jobs {
		log := s.Log.With("cluster", j.Cluster, "instance", j.Instance)
		instance, described := s.instances[j.Instance]
		if err := whyNotOurs(j, instance, s.Config); err != nil {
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

// whyNotOurs keeps a job that was edited, or that has outlived its settings, from touching a stranger.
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
	_, stranger := instance.Cluster(c)
	return stranger
}

// askPauses is nil if there is no answer.
func (s *slice) askPauses(ctx context.Context, jobs []job.Job) map[string]fleet.Group {
	if !slices.ContainsFunc(jobs, func(j job.Job) bool { return j.GroupName() != "" }) {
		return nil
	}
	groups, err := s.Fleet.PausedGroups(ctx)
	if err != nil {
		s.Log.Warn("could not look for paused groups", "error", err)
	}
	return groups
}

func (s *slice) askInstances(ctx context.Context, jobs []job.Job) map[string]fleet.Instance {
	ids := make([]string, len(jobs))
	for i, j := range jobs {
		ids[i] = j.Instance
	}
	instances, err := s.Fleet.Instances(ctx, ids)
	if err != nil {
		s.Log.Warn("could not describe the leaving instances", "instances", ids, "error", err)
	}
	return instances
}

// describe asks EC2 only if verify got no answer, since the whole account shares its limit.
func (s *slice) describe(ctx context.Context, ids ...string) (map[string]fleet.Instance, error) {
	if s.instances == nil {
		return s.Fleet.Instances(ctx, ids)
	}
	found := maps.Clone(s.instances)
	maps.DeleteFunc(found, func(id string, _ fleet.Instance) bool { return !slices.Contains(ids, id) })
	return found, nil
}
