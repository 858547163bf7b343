package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/fleet"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/notice"
)

// spotAfterlife is how long past its deadline a spot notice is still acted on. After
// that the instance is gone, or was stopped and may be back in service.
const spotAfterlife = 2 * time.Minute

// plan makes a job of each departure that is still under way.
func (h *Handler) plan(ctx context.Context, departures []departure) *job.Batch[job.Job] {
	ctx, cancel := context.WithTimeout(ctx, inquiryTimeout)
	defer cancel()
	timeouts := map[string]func() (time.Duration, error){}
	for _, d := range departures {
		timeouts[d.group] = sync.OnceValues(func() (time.Duration, error) {
			return h.Fleet.HeartbeatTimeout(ctx, d.group, topology.TerminateHook)
		})
	}
	var mu sync.Mutex
	var batch job.Batch[job.Job]
	var wg sync.WaitGroup
	for _, d := range departures {
		wg.Go(func() {
			var j job.Job
			var stale error
			if d.Kind == notice.Spot {
				j, stale = spotJob(d, time.Now())
			} else {
				j, stale = h.hookJob(ctx, d, timeouts[d.group])
			}
			if stale != nil {
				h.drop(d, stale.Error())
				return
			}
			j.Group = d.group
			h.Log.Info("leaving", "kind", d.Kind, "cluster", j.Cluster, "instance", j.Instance, "deadline", j.Deadline)
			mu.Lock()
			defer mu.Unlock()
			batch.Add(j, d.messageID)
		})
	}
	wg.Wait()
	return &batch
}

func spotJob(d departure, now time.Time) (job.Job, error) {
	if now.After(d.Deadline.Add(spotAfterlife)) {
		return job.Job{}, tooOld(d)
	}
	j := job.New(d.Instance, d.cluster, d.Deadline, now)
	j.Spot = true
	return j, nil
}

func (h *Handler) hookJob(ctx context.Context, d departure, readTimeout func() (time.Duration, error)) (job.Job, error) {
	timeout, err := readTimeout()
	pace := timeout
	if err != nil {
		h.Log.Warn("could not read the hook's timeout, so heartbeats will be frequent", "instance", d.Instance, "error", err)
		timeout, pace = h.Config.HeartbeatTimeout, config.MinHeartbeatTimeout
	}
	now := time.Now()
	if now.After(d.Time.Add(job.GlobalTimeout(timeout))) {
		return job.Job{}, tooOld(d)
	}
	j := job.New(d.Instance, d.cluster, job.HookDeadline(d.Time, h.Config.DrainTimeout, timeout), now)
	j.Hook = &job.Hook{Group: d.group, Name: d.Action.Hook, Token: d.Action.Token, TimeoutSeconds: int(pace.Seconds())}

	// The first heartbeat doubles as proof that the action is real, before any node is touched.
	switch err := h.Fleet.Heartbeat(ctx, d.Instance, *j.Hook); {
	case errors.Is(err, fleet.ErrActionOver):
		return job.Job{}, err
	case err != nil:
		h.Log.Warn("could not send a heartbeat", "instance", d.Instance, "error", err)
	default:
		j.Hook.LastHeartbeat = now
	}
	return j, nil
}

// launchJob asks AWS nothing, not even whose the instance is: no failure here may hold up a launch.
func launchJob(n notice.Notice, readyTimeout time.Duration, now time.Time) job.Launch {
	hook := job.Hook{Group: n.Action.Group, Name: n.Action.Hook, Token: n.Action.Token, TimeoutSeconds: int(topology.LaunchHookTimeout.Seconds())}
	launch := job.NewLaunch(n.Instance, hook, n.Time, readyTimeout, now)
	launch.Returning, launch.IntoPool = n.Action.Returning, n.Action.IntoPool
	return launch
}

func tooOld(d departure) error {
	return fmt.Errorf("the notice is too old: it was sent at %s", d.Time.UTC().Format(time.RFC3339))
}
