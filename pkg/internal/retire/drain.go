package retire

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/cluster"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/fleet"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
)

const (
	passInterval = 500 * time.Millisecond
	// slowInterval follows a failed call, completion included, and the search for a Node, which lists them all.
	slowInterval = 2 * time.Second
)

// A drain is one job during one slice.
type drain struct {
	*slice
	job job.Job
	log *slog.Logger
	// cordoned is checked anew in each slice, in case someone has reopened the node.
	cordoned bool
}

// run reports whether the job is finished. It is safe to repeat, also at the same moment.
func (d *drain) run(ctx context.Context) (finished bool) {
	if time.Now().After(d.job.Expires) {
		d.log.Error("the job has expired", "expires", d.job.Expires)
		d.complete(ctx)
		return true
	}
	for {
		err := d.heartbeat(ctx)
		if errors.Is(err, fleet.ErrActionOver) {
			d.log.Info("the lifecycle action is already over")
			if !d.job.Spot {
				return true
			}
			// Spot's machine may still be running its pods.
			d.job.Hook = nil
		}
		seen := d.look(ctx)
		result := judge(d.job, seen, time.Now())
		mayGo := result != unfinished && ctx.Err() == nil
		if mayGo && d.complete(ctx) {
			d.report(ctx, result, seen)
			return true
		}
		interval := passInterval
		if mayGo || err != nil || seen.err != nil || seen.noNode {
			interval = slowInterval
		}
		if !d.pause(ctx, interval) {
			return false
		}
	}
}

// pause sleeps until a multiple of the interval, so that a batch's passes begin together and
// share their reads. It reports whether the slice has time for another pass.
func (d *drain) pause(ctx context.Context, interval time.Duration) bool {
	wake := time.Now().Truncate(interval).Add(interval)
	select {
	case <-ctx.Done():
		return false
	case <-time.After(min(time.Until(wake), time.Until(d.ends))):
		return time.Now().Before(d.ends)
	}
}

// look makes one pass over the job's node.
func (d *drain) look(ctx context.Context) sighting {
	ctx, cancel := context.WithDeadline(ctx, d.ends.Add(passOverrun))
	defer cancel()
	seen := sighting{at: time.Now()}
	client, err := d.Clusters.Get(ctx, d.job.Cluster)
	if err == nil && !d.cordoned {
		d.cordoned, err = d.cordon(ctx, client)
		seen.noNode = err == nil && !d.cordoned
	}
	if err == nil && d.cordoned {
		seen.holdouts, err = d.evacuator(client).Pass(ctx, evacuate.Order{
			Node: d.job.Node, Deadline: d.job.Deadline, Urgent: d.job.Spot,
			SurgeTimeout: d.Config.SurgeTimeout, Log: d.log.With("node", d.job.Node),
		})
	}
	if seen.err = err; err != nil {
		d.log.Warn("could not look at the node", "node", d.job.Node, "error", err)
	}
	return seen
}

func (d *drain) cordon(ctx context.Context, client *cluster.Client) (found bool, err error) {
	node, err := d.findNode(ctx, client)
	if err != nil || node == nil {
		return false, err
	}
	d.job.Node = node.Name
	if err := evacuate.Cordon(ctx, client, node, evacuate.Draining); err != nil {
		return false, err
	}
	if d.job.Cordoned.IsZero() || !node.Spec.Unschedulable {
		d.job.Cordoned = time.Now()
	}
	return true, nil
}

// findNode returns nil if the instance has no Node. A name alone is not trusted:
// it comes from an IP address, which the next instance may get.
func (d *drain) findNode(ctx context.Context, client *cluster.Client) (*corev1.Node, error) {
	if d.job.Node != "" {
		node, err := client.Core.Nodes().Get(ctx, d.job.Node, metav1.GetOptions{})
		if err == nil && cluster.InstanceOf(node) == d.job.Instance {
			return node, nil
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading node %s: %w", d.job.Node, err)
		}
	}
	nodes, err := client.NodesOf(ctx, []string{d.job.Instance})
	return nodes[d.job.Instance], err
}

func (d *drain) report(ctx context.Context, result outcome, seen sighting) {
	level := slog.LevelInfo
	if result == outOfTime {
		level = slog.LevelWarn
	}
	left := make([]string, len(seen.holdouts))
	for i, holdout := range seen.holdouts {
		left[i] = holdout.Pod
	}
	d.log.Log(ctx, level, "finished", "node", d.job.Node, "reason", result, "podsLeft", left)
}
