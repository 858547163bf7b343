package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/kubelets"
)

// A trial is a site with two nodes, between which its pods are moved back and forth.
type trial struct {
	*lab.Site
	hub *kubelets.Hub
	// full has the pods, and spare is empty or missing. Both are instances.
	full, spare  string
	hasFunctions bool
}

func newTrial(ctx context.Context, hub *kubelets.Hub, name string) (*trial, error) {
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	site, err := hub.NewSite(ctx, name, lab.Settings{}, log)
	if err != nil {
		return nil, err
	}
	site.Machines = hub
	t := &trial{Site: site, hub: hub}
	t.full, err = t.launch(ctx)
	return t, err
}

func (t *trial) launch(ctx context.Context) (string, error) {
	instances, err := t.Launch(ctx, t.Name, 1)
	return instances[0], err
}

// end leaves the hub's processor to the next trial.
func (t *trial) end(ctx context.Context) error {
	t.Close()
	t.hub.PowerOff(lab.NodeName(t.full))
	t.hub.PowerOff(lab.NodeName(t.spare))
	return t.Remove(ctx)
}

// A result is what a drainer's rounds add up to.
type result struct {
	tallies []tally
	took    time.Duration
}

// measure counts the requests from the start of each drain until the workloads are whole, and so long after.
func (t *trial) measure(
	ctx context.Context, d drainer, streams []stream, rounds int, after time.Duration,
) (result, error) {
	total := result{tallies: make([]tally, len(streams))}
	if d.prepare != nil {
		if err := d.prepare(t, ctx); err != nil {
			return total, err
		}
	}
	for round := range rounds {
		fmt.Fprintf(os.Stderr, "Running %s, round %d of %d\n", d.name, round+1, rounds)
		if err := errors.Join(t.openSpare(ctx), t.hub.BecomeNewClient(ctx), awaitAnswers(ctx, streams)); err != nil {
			return total, err
		}
		tallies, err := underLoad(ctx, streams, func() error {
			began := time.Now()
			if err := d.drain(t, ctx, t.full); err != nil {
				return err
			}
			err := errors.Join(t.awaitEmpty(ctx, t.full), t.AwaitWhole(ctx))
			total.took += time.Since(began) / time.Duration(rounds)
			lab.Sleep(ctx, after)
			return err
		})
		if err != nil {
			return total, fmt.Errorf("%s: %w", d.name, err)
		}
		for i := range tallies {
			total.tallies[i] = total.tallies[i].plus(tallies[i])
		}
		t.full, t.spare = t.spare, t.full
	}
	if d.remove != nil {
		return total, d.remove(t, ctx)
	}
	return total, nil
}

func (t *trial) openSpare(ctx context.Context) (err error) {
	if t.spare != "" && t.Cloud.Instance(t.spare).Terminated.IsZero() {
		return t.Kubectl(ctx, nil, "uncordon", lab.NodeName(t.spare))
	}
	t.spare, err = t.launch(ctx)
	return err
}

// awaitAnswers waits for a second in which no request fails, so that what fails later is the drain's doing.
func awaitAnswers(ctx context.Context, streams []stream) error {
	return lab.Await(ctx, "a second with no failed request", func(ctx context.Context) (bool, error) {
		tallies, err := underLoad(ctx, streams, func() error { lab.Sleep(ctx, time.Second); return nil })
		return sum(tallies).failed == 0, err
	})
}

func sum(tallies []tally) (total tally) {
	for _, t := range tallies {
		total = total.plus(t)
	}
	return total
}

func (t *trial) awaitEmpty(ctx context.Context, instance string) error {
	onNode := metav1.ListOptions{FieldSelector: "spec.nodeName=" + lab.NodeName(instance)}
	return lab.Await(ctx, "the node to be empty", func(ctx context.Context) (bool, error) {
		pods, err := t.Client.CoreV1().Pods(t.Name).List(ctx, onNode)
		return err == nil && len(pods.Items) == 0, err
	})
}
