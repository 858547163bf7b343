package drain

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/metrics"
	"github.com/lifeboat-k8s/lifeboat/internal/deadline"
	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

const (
	// slowInterval follows a failed call, completion included, and the search for a Node, which lists them all.
	slowInterval = 2 * time.Second
	// leastReach is what a cluster gets to answer in at the very end of a slice.
	leastReach = time.Second
)

// A drain is one job during one slice.
type drain struct {
	*slice
	job job.Job
	log *slog.Logger
	// node is nil until it is cordoned. That is checked anew in each slice, in case someone has reopened it.
	node *corev1.Node
	// kubeletIsDead is as of the last reading of the node.
	kubeletIsDead bool
	// client is nil until the cluster has been located.
	client *kube.Client
	// actionWasOver is whether something else had ended the lifecycle action.
	actionWasOver bool
	// tagging is whether this slice has had its one try at the instance's tags.
	tagging bool
	// due is the request behind a planned job, as this slice has read it.
	due   roll.Due
	tally metrics.Values
}

// run reports whether the job is finished. It is safe to repeat, also at the same moment.
func (d *drain) run(ctx context.Context) (finished bool) {
	if d.job.Tick(time.Now()); time.Now().After(d.job.Expires) {
		d.log.Error("the job has expired", "expires", d.job.Expires)
		if d.complete(ctx); !d.job.Planned {
			d.countMiss()
		}
		return true
	}
	if d.job.Planned {
		return d.replace(ctx)
	}
	for {
		d.job.Tick(time.Now())
		err := d.heartbeat(ctx)
		if errors.Is(err, fleet.ErrActionOver) {
			d.log.Info("the lifecycle action is already over")
			if !d.job.Spot {
				return true
			}
			// Spot's machine may still be running its pods.
			d.job.Hook = nil
		}
		if d.yields[d.job.Cluster]() {
			d.sitOut(ctx)
			return false
		}
		d.job.Yields = 0
		seen := d.look(ctx)
		result := judge(d.job, seen, time.Now())
		mayGo := result != unfinished && ctx.Err() == nil
		if mayGo && d.complete(ctx) {
			d.report(ctx, result, seen)
			return true
		}
		interval := evacuate.PassInterval
		if mayGo || err != nil || seen.err != nil || seen.noNode {
			interval = slowInterval
		}
		if !d.rest(ctx, interval) {
			return false
		}
	}
}

// rest reports whether the slice has time for another pass.
func (d *drain) rest(ctx context.Context, interval time.Duration) bool {
	ctx, cancel := context.WithDeadline(ctx, d.ends)
	defer cancel()
	if d.client == nil {
		return evacuate.Pause(ctx, interval)
	}
	return d.evacuator(d.client).Rest(ctx, d.job.Node, interval)
}

// look makes one pass over the job's node.
func (d *drain) look(invocation context.Context) sighting {
	ctx, cancel := context.WithDeadline(invocation, d.ends.Add(passOverrun))
	defer cancel()
	seen := sighting{at: time.Now()}
	client, err := d.reach(ctx)
	seen.noNode = err == nil && d.node == nil
	if err == nil && d.node != nil {
		order := d.order()
		seen.pods, err = d.evacuator(client).Pass(ctx, order)
		seen.daemons = slices.DeleteFunc(slices.Clone(seen.pods), func(pod evacuate.Status) bool { return !pod.IsDaemon() })
		seen.pods = slices.DeleteFunc(seen.pods, evacuate.Status.IsDaemon)
		d.countStops(order, seen.pods)
	}
	if seen.err = err; err != nil {
		d.log.Warn("could not look at the node", "node", d.job.Node, "error", err)
	} else if d.node != nil {
		d.job.GraceEnds = graceEnds(d.job, seen)
		d.takeStock(invocation, client, seen)
		seen.tied = d.untie(ctx, client, seen)
		seen.awaitsDaemons = d.awaitsDaemons(seen)
	}
	return seen
}

func (d *drain) order() evacuate.Order {
	if d.job.Returns == nil {
		d.job.Returns = map[string]int{}
	}
	if d.job.FailedPatches == nil {
		d.job.FailedPatches = map[string]int{}
	}
	order := evacuate.Order{
		Policy: evacuate.Regardless(d.Config.SurgeTimeout), Node: d.job.Node, Job: d.job.Instance,
		Cordoned: d.job.Cordoned, Began: d.job.Cordoned.Add(d.job.HookClock.Paused(time.Now())), Notices: d.notices(),
		Urgent: d.job.Spot, Paused: d.job.Paused, StopsDaemons: !d.job.DaemonsStopped.IsZero(),
		// A kubelet that is only cut off may be why the operator has paused.
		Dead:        d.job.Stopped || d.kubeletIsDead && !d.job.Paused,
		Unreachable: !d.job.Unreachable.IsZero() && !d.kubeletIsDead,
		Returns:     d.job.Returns, FailedPatches: d.job.FailedPatches, Log: d.log.With("node", d.job.Node),
	}
	if d.mayStay() {
		order.Policy = evacuate.Replacing(d.Config.SurgeTimeout, d.due.Force, d.due.EvictAfterTimeout)
	}
	return order
}

// notices count maintenance from the start of its drain, since it is announced weeks ahead.
func (d *drain) notices() deadline.Notices {
	if d.job.Planned && !d.mayStay() {
		return deadline.Notices{{At: d.job.Began, Deadline: d.job.Deadline}}
	}
	return d.job.Notices(time.Now())
}
