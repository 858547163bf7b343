// Command demo scales in the same small fleet with kubectl drain, with lifeboat, and with kubectl drain behind
// lifeboat's webhook, and compares them.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/internal/timeline"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

const leavingNodes = 5

type contender struct {
	name, site string
	// install is nil if nothing has to be set up ahead.
	install func(context.Context, *lab.Site) error
	// scaleIn starts the instances on their way out.
	scaleIn func(ctx context.Context, site *lab.Site, instances []string) error
}

type result struct {
	witness.Report
	contender
	took  time.Duration
	drawn timeline.Timeline
}

func main() {
	folder := flag.String("timelines", "", "write kubectl.svg, lifeboat.svg and webhook.svg into this `folder`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *folder)
	if ctx.Err() != nil {
		err = errors.New("interrupted; the lab has been stopped")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, folder string) (err error) {
	if folder != "" {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return err
		}
	}
	fmt.Println("Starting a Kubernetes control plane and a stand-in for AWS, on loopback.")
	plane, err := lab.StartControlPlane(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	var results []result
	for _, c := range []contender{
		{"kubectl drain", "kubectl", nil, withKubectl},
		{"lifeboat", "lifeboat", nil, withLifeboat},
		{"kubectl drain behind the webhook", "webhook", installWebhook, withKubectl},
	} {
		r, err := measure(ctx, plane, c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		results = append(results, r)
	}
	return errors.Join(summarize(results), draw(results, folder))
}

func withKubectl(ctx context.Context, site *lab.Site, instances []string) error {
	if err := site.KubectlDrain(ctx, instances...); err != nil {
		return err
	}
	site.Cloud.ScaleIn(instances...)
	return nil
}

func installWebhook(ctx context.Context, site *lab.Site) error {
	if err := site.Configure(lab.Settings{Cluster: "webhook: true"}); err != nil {
		return err
	}
	return site.DeployWebhook(ctx)
}

func withLifeboat(ctx context.Context, site *lab.Site, instances []string) error {
	site.AddHook(site.Name)
	site.Cloud.ScaleIn(instances...)
	return site.StartFunctions(ctx)
}

// workloads are, for each node, four lone replicas and one service of three with a budget.
func workloads() (all []lab.Workload, pods int) {
	for i := range 4 * leavingNodes {
		all = append(all, lab.Workload{Name: fmt.Sprintf("single-%02d", i)})
	}
	for i := range leavingNodes {
		budget := &policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1))}
		all = append(all, lab.Workload{Name: fmt.Sprintf("triple-%d", i), Replicas: 3, Budget: budget})
	}
	return all, 7 * leavingNodes
}

func measure(ctx context.Context, plane *lab.ControlPlane, c contender) (result, error) {
	errorsOnly := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	site, err := plane.NewSite(ctx, c.site, lab.Settings{}, errorsOnly)
	if err != nil {
		return result{}, err
	}
	defer site.Close()
	all, pods := workloads()
	fmt.Printf("\n%s: starting %d pods of %d Deployments on %d nodes, and %[4]d spare nodes.\n",
		c.name, pods, len(all), leavingNodes)
	leaving, err := site.Populate(ctx, leavingNodes, leavingNodes, all...)
	if err != nil {
		return result{}, err
	}
	if c.install != nil {
		if err := c.install(ctx, site); err != nil {
			return result{}, err
		}
	}
	watcher, err := site.Watch(ctx)
	if err != nil {
		return result{}, err
	}
	recorder, err := record(ctx, site)
	if err != nil {
		return result{}, err
	}

	began := time.Now()
	defer showProgress(ctx, site, watcher, leaving)()
	if err := c.scaleIn(ctx, site, leaving); err != nil {
		return result{}, err
	}
	if err := errors.Join(site.AwaitGone(ctx, leaving...), site.AwaitWhole(ctx)); err != nil {
		return result{}, err
	}
	took := time.Since(began)
	report, reportErr := watcher.Report(ctx)
	drawn, drawErr := recorder.Stop()
	return result{report, c, took, drawn}, errors.Join(reportErr, drawErr)
}

func showProgress(ctx context.Context, site *lab.Site, watcher *witness.Witness, leaving []string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for began := time.Now(); ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(2 * time.Second):
			}
			gone := 0
			for _, instance := range leaving {
				if !site.Cloud.Instance(instance).Terminated.IsZero() {
					gone++
				}
			}
			if report, err := watcher.Report(ctx); err == nil {
				fmt.Printf("  %3.0f s  %d of %d machines gone, %d outages so far\n",
					time.Since(began).Seconds(), gone, len(leaving), len(report.Outages))
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

func summarize(results []result) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nDrainer\tOutages\tSeconds dark\tDips\tPods killed\tSeconds to drain")
	for _, r := range results {
		var dark time.Duration
		for _, outage := range r.Outages {
			dark += outage.Lasted
		}
		fmt.Fprintf(table, "%s\t%d\t%.1f\t%d\t%d\t%.1f\n",
			r.name, len(r.Outages), dark.Seconds(), len(r.Dips), len(r.Killed), r.took.Seconds())
	}
	fmt.Fprintln(table, "\nAn outage is a Deployment with no Ready pod. A dip is one with fewer than it had.")
	return table.Flush()
}
