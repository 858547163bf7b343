package retire

import (
	"context"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
)

// pauseTimeout is short, since every drain of the slice waits for the answer.
const pauseTimeout = 1500 * time.Millisecond

// withPauses looks for the emergency stop once per slice. Without an answer each job keeps what it last knew.
func (s *slice) withPauses(ctx context.Context, jobs []job.Job) []job.Job {
	if !slices.ContainsFunc(jobs, func(j job.Job) bool { return j.GroupName() != "" }) {
		return jobs
	}
	ctx, cancel := context.WithTimeout(ctx, pauseTimeout)
	defer cancel()
	groups, err := s.Fleet.PausedGroups(ctx)
	if err != nil {
		s.Log.Warn("could not look for paused groups", "error", err)
		return jobs
	}
	jobs = slices.Clone(jobs)
	for i, j := range jobs {
		if jobs[i].Paused = groups[j.GroupName()].Paused; jobs[i].Paused != j.Paused {
			s.Log.Warn("the pause has changed", "cluster", j.Cluster, "instance", j.Instance, "group", j.GroupName(), "paused", jobs[i].Paused)
		}
	}
	return jobs
}
