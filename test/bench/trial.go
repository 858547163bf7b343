package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2/client"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

const trialTimeout = 30 * time.Minute

// A trial is one contender on one fresh cluster.
type trial struct {
	*lab.Site
	leaving    []string
	spot       string
	kubeconfig string
}

// An outcome has counts as floats, to take medians of.
type outcome struct {
	seconds, cordonSeconds float64
	outages, killed        float64
	// These are for each pod that was to move.
	newPods, requests, writes, controllerWrites float64
	kinds                                       map[lab.Request]int
	processor                                   processorTime
	// These are in megabytes. memory is the peak of the largest process.
	read, memory float64
	// criticalSeconds is when the last critical pod's replacement was created.
	criticalSeconds float64
	// releaseSeconds is from the spot notice to the first release on its node.
	releaseSeconds float64
}

func try(ctx context.Context, w work, c contender) (o outcome, err error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	audited := []lab.User{c.user}
	if w.throttled {
		audited = append(audited, lab.Controllers)
	}
	plane, err := lab.StartControlPlane(ctx, audited...)
	if err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	t := &trial{}
	if t.Site, err = plane.NewSite(ctx, "bench", lab.Settings{},
		slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))); err != nil {
		return o, err
	}
	defer t.Close()
	if t.spot, err = w.addSpotNode(ctx, t.Site); err != nil {
		return o, err
	}
	if t.leaving, err = w.furnish(ctx, t.Site); err != nil {
		return o, err
	}
	if c.name == onOneSpot.name {
		t.leaving = []string{t.spot}
	}
	wire, err := t.connect(ctx, w.latency, c.user)
	if err != nil {
		return o, err
	}
	defer wire.Close()
	if o, err = t.measure(ctx, w, c); err != nil {
		return o, err
	}
	o.kinds, err = t.Requests(c.user)
	o.requests, o.writes = perPod(o.kinds, w)
	o.read = float64(wire.Read.Load()) / 1e6
	return o, err
}

func perPod(kinds map[lab.Request]int, w work) (requests, writes float64) {
	for kind, count := range kinds {
		share := float64(count) / float64(w.pods())
		if requests += share; kind.IsWrite() {
			writes += share
		}
	}
	return requests, writes
}

// connect leads the contender to the API server through a relay that counts its bytes.
func (t *trial) connect(ctx context.Context, latency time.Duration, user lab.User) (*lab.Relay, error) {
	upstream := t.Address()
	if latency > 0 {
		proxy, err := t.Interpose(ctx, upstream)
		if err == nil {
			_, err = proxy.AddToxic("", "latency", "downstream", 1, toxiproxy.Attributes{"latency": latency.Milliseconds()})
		}
		if err != nil {
			return nil, err
		}
		upstream = proxy.Listen
	}
	wire, err := lab.StartRelay(ctx, func() string { return upstream })
	if err != nil {
		return nil, err
	}
	t.RouteThrough(wire.Addr().String())
	t.kubeconfig, err = t.KubeconfigOf(user, wire.Addr().String())
	return wire, err
}

func (t *trial) measure(ctx context.Context, w work, c contender) (o outcome, err error) {
	// The controllers finish with the set-up first.
	lab.Sleep(ctx, time.Second+time.Duration(w.pods()+w.bystanders)*2*time.Millisecond)
	watcher, err := t.WatchIn(ctx, w.watched())
	if err != nil {
		return o, err
	}
	writesBefore, err := t.Requests(lab.Controllers)
	if err != nil {
		return o, err
	}
	peak := watchMemory(c.programs)
	began, usedBefore := time.Now(), processorUsed(c.programs)
	racing, raceCtx := errgroup.WithContext(ctx)
	if t.spot != "" && c.user == lab.Function {
		racing.Go(func() (err error) {
			lab.Sleep(raceCtx, w.spotAfter)
			o.releaseSeconds, err = t.timeSpotRelease(raceCtx)
			return err
		})
	}
	racing.Go(func() error {
		err := t.awaitCordons(raceCtx)
		o.cordonSeconds = time.Since(began).Seconds()
		return err
	})
	racing.Go(func() (err error) {
		if !c.cordonsOnly {
			err = watcher.AwaitMoved(raceCtx, t.nodes())
			o.seconds = time.Since(began).Seconds()
		}
		return err
	})
	racing.Go(func() error { return c.drain(ctx, t) })
	err = racing.Wait()
	o.processor = processorUsed(c.programs).since(usedBefore)
	if o.memory = peak(); err != nil {
		return o, err
	}
	report, reportErr := watcher.Report(ctx)
	writes, writesErr := t.Requests(lab.Controllers)
	o.tally(report, w, began)
	_, before := perPod(writesBefore, w)
	_, after := perPod(writes, w)
	o.controllerWrites = after - before
	return o, errors.Join(reportErr, writesErr)
}

func (o *outcome) tally(report witness.Report, w work, began time.Time) {
	o.outages, o.killed = float64(len(report.Outages)), float64(len(report.Killed))
	o.newPods = float64(len(report.Births)) / float64(w.pods())
	for _, birth := range slices.Backward(report.Births) {
		if birth.Critical {
			o.criticalSeconds = birth.At.Sub(began).Seconds()
			break
		}
	}
}

func (t *trial) timeSpotRelease(ctx context.Context) (seconds float64, _ error) {
	pods, err := t.Client.CoreV1().Pods(spotNamespace).Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	defer pods.Stop()
	noticed := time.Now()
	t.Cloud.Interrupt(t.spot, 2*time.Minute)
	for event := range pods.ResultChan() {
		if pod, ok := event.Object.(metav1.Object); ok && pod.GetAnnotations()["lifeboat/released"] != "" {
			return time.Since(noticed).Seconds(), nil
		}
	}
	return 0, errors.New("no pod of the spot node was seen to be released")
}

// awaitCordons watches again if a busy API server ends the watch.
func (t *trial) awaitCordons(ctx context.Context) error {
	for open := sets.New(t.nodes()...); open.Len() > 0; {
		closed, err := t.Client.CoreV1().Nodes().Watch(ctx,
			metav1.ListOptions{FieldSelector: "spec.unschedulable=true", ResourceVersion: "0"})
		if err != nil {
			return err
		}
		for event := range closed.ResultChan() {
			if node, ok := event.Object.(metav1.Object); ok && open.Delete(node.GetName()).Len() == 0 {
				break
			}
		}
		closed.Stop()
	}
	return nil
}
