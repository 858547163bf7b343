// Package sweep runs every minute. It makes up for lost events, clears up after crashes, and
// is the one writer that admits instances to a planned replacement.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc/panics"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/metrics"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// margin leaves time to say what hung, before Lambda ends the function.
	margin = 5 * time.Second
	// itemsAtOnce bounds the nodes that one chore works on side by side.
	itemsAtOnce = 64
)

// Handler is the sweep function.
type Handler struct {
	Config   config.Config
	Fleet    *fleet.Fleet
	Clusters *kube.Pool
	Jobs     queue.Sender[job.Job]
	Metrics  metrics.Recorder
	Log      *slog.Logger

	// buried has, by cluster, the terminated instances that are dealt with. Losing it costs one list of nodes.
	buried sync.Map
}

// A round is one sweep of one cluster.
type round struct {
	*Handler
	*account
	cluster config.Cluster
	log     *slog.Logger
}

// A chore is a part of a round. None depends on another's success.
type chore struct {
	name string
	do   func(context.Context) error
}

// Handle sweeps all clusters side by side. What it does not finish, the next sweep finds again.
func (h *Handler) Handle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, topology.Sweep().Timeout-margin)
	defer cancel()
	shared := h.survey(ctx)
	defer func() { h.Metrics.Record("", h.tally(shared)) }()
	return each(h.Config.Clusters, func(c config.Cluster) error {
		r := &round{Handler: h, account: shared, cluster: c, log: h.Log.With("cluster", c.Name)}
		return each([][]chore{
			{{"look for lost hooks", r.findLostHooks}},
			// In this order, no node is reopened just as its drain is admitted.
			{{"replace nodes", r.replaceNodes}, {"clear up", r.clearUp}},
			{{"look for terminated instances", r.buryTerminated}},
			{{"assist other drainers", r.assist}},
			{{"record reservations", r.recordReservations}},
		}, func(chores []chore) error { return r.inTurn(ctx, chores) })
	})
}

func (r *round) inTurn(ctx context.Context, chores []chore) error {
	var problems []error
	for _, c := range chores {
		if err := shielded(func() error { return c.do(ctx) }); err != nil {
			r.log.Warn("could not "+c.name, "error", err)
			r.Metrics.Record(r.cluster.Name, metrics.Values{topology.SweepErrors: 1})
			problems = append(problems, fmt.Errorf("cluster %s: could not %s: %w", r.cluster.Name, c.name, err))
		}
	}
	return errors.Join(problems...)
}

func (r *round) connect(ctx context.Context) (*kube.Client, error) {
	return r.Clusters.Get(ctx, r.cluster.Name)
}

func (r *round) drainTimeout(group string) time.Duration {
	return r.Config.DrainTimeoutOf(r.cluster.Name, group)
}

func (r *round) owns(instance fleet.Instance) bool {
	owner, stranger := instance.Cluster(r.Config)
	return stranger == nil && owner == r.cluster.Name
}

// ours keeps the instances that were given to lifeboat as this cluster's.
func (r *round) ours(instances map[string]fleet.Instance) []fleet.Instance {
	return slices.DeleteFunc(slices.Collect(maps.Values(instances)), func(instance fleet.Instance) bool { return !r.owns(instance) })
}

func (r *round) queue(ctx context.Context, jobs []job.Job) error {
	return errors.Join(slices.Collect(maps.Values(r.Jobs.Send(ctx, jobs)))...)
}

// shielded turns a panic into an error, so that it stops no other chore or cluster.
func shielded(work func() error) (err error) {
	if recovered := panics.Try(func() { err = work() }); recovered != nil {
		return recovered.AsError()
	}
	return err
}

// each works on the items side by side. A failure stops no other.
func each[T any](items []T, work func(T) error) error {
	var mu sync.Mutex
	var problems []error
	evacuate.SideBySide(items, itemsAtOnce, func(item T) {
		err := shielded(func() error { return work(item) })
		mu.Lock()
		defer mu.Unlock()
		problems = append(problems, err)
	})
	return errors.Join(problems...)
}
