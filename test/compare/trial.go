// Package compare drains one generated fleet with kubectl and with lifeboat, and holds lifeboat to its promises,
// the seventh above all.
package compare

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
	"github.com/lifeboat-k8s/lifeboat/test/workloads"
)

const (
	// FleetSize is how many workloads a seed gives.
	FleetSize = 12
	// notice is spot's, and the hook's too. Every drainer is given its first half.
	notice = 2 * time.Minute
	bound  = notice / 2
	// recovery is how long the workloads get to become whole after a drain.
	recovery = 25 * time.Second
)

// A trial is one drainer at work on a site of its own.
type trial struct {
	*lab.Site
	drainer
	fleet []workloads.Workload
	// leaving are the fleet's instances from first, up to but not including last.
	leaving     []string
	first, last int
	beforeDrain func(context.Context) error
	log         io.Writer

	began  time.Time
	report witness.Report
	// records are lifeboat's own account.
	records []witness.Record
	// pods are those at the end, by app.
	pods map[string][]corev1.Pod
	// miscounted names the workloads that Kubernetes itself held up.
	miscounted []string
	// faults are those of the drainer as a whole.
	faults []string
}

// A Result is how a fleet fared.
type Result struct {
	// Broken is empty if every promise was kept.
	Broken []string
	// Compared counts the workloads that kubectl moved and left whole, and Surgeable those that must not dip.
	Compared, Surgeable int
	// Rollouts counts those of the latter that are Argo's.
	Rollouts int
	Records  witness.Tally
}

// Run tries all drainers side by side, each with the log of its name. Its error is the lab's own, and no finding.
func Run(ctx context.Context, plane *lab.ControlPlane, seed uint64, logs map[string]io.Writer) (Result, error) {
	fleet := workloads.Generate(seed, FleetSize)
	trials := make([]*trial, len(drainers))
	var running errgroup.Group
	for i, d := range drainers {
		trials[i] = &trial{drainer: d, fleet: fleet, last: workloads.Leaving, log: logs[d.name]}
		running.Go(func() error { return trials[i].run(ctx, plane, fmt.Sprintf("seed-%d-%s", seed, d.name)) })
	}
	if err := running.Wait(); err != nil {
		return Result{}, err
	}
	return judge(trials[0], trials[1:]), nil
}

func (t *trial) run(ctx context.Context, plane *lab.ControlPlane, name string) (err error) {
	settings := lab.Settings{DrainTimeout: notice, SweepRest: 10 * time.Second}
	t.Site, err = plane.NewSite(ctx, name, settings, slog.New(slog.NewTextHandler(t.log, nil)))
	if err != nil {
		return err
	}
	defer func() { t.Close(); err = errors.Join(err, t.Remove(ctx)) }()
	t.KeepsLogs = true
	instances, err := workloads.Furnish(ctx, t.Site, t.fleet)
	if err != nil {
		return err
	}
	t.leaving = instances[t.first:t.last]
	if t.beforeDrain != nil {
		if err := t.beforeDrain(ctx); err != nil {
			return err
		}
	}
	w, err := t.Watch(ctx)
	if err != nil {
		return err
	}
	// Events have whole seconds.
	t.began = time.Now().Truncate(time.Second)
	var noting errgroup.Group
	ended := make(chan struct{})
	noting.Go(func() error { return t.noteMiscounts(ctx, ended) })
	err = t.drain(t, ctx)
	close(ended)
	if err := errors.Join(err, noting.Wait()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for ends := time.Now().Add(recovery); ; {
		if t.pods, err = workloads.PodsByApp(ctx, t.Site); err != nil {
			return err
		}
		isShort := func(w workloads.Workload) bool { return w.Serving(t.pods) < w.Wanted() }
		if !slices.ContainsFunc(t.fleet, isShort) || time.Now().After(ends) || !lab.Sleep(ctx, 2*time.Second) {
			break
		}
	}
	logged, logErr := t.History(ctx)
	t.records = append(t.records, logged...)
	t.report, err = w.Report(ctx)
	return errors.Join(err, logErr)
}

func (t *trial) nodes() (names []string) {
	for _, instance := range t.leaving {
		names = append(names, lab.NodeName(instance))
	}
	return names
}

func (t *trial) isOnLeavingNode(pod *corev1.Pod) bool {
	return slices.Contains(t.nodes(), pod.Spec.NodeName)
}

// left counts the workloads' pods on the leaving nodes.
func (t *trial) left(ctx context.Context) (count int, _ error) {
	pods, err := workloads.PodsByApp(ctx, t.Site)
	for _, w := range t.fleet {
		count += w.Count(pods, t.isOnLeavingNode)
	}
	return count, err
}
