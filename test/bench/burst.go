package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const burstRow = "burst"

var burst = work{nodes: 50, singles: 10}

// An answer is the API server's to one eviction.
type answer struct {
	isHeld bool
	took   time.Duration
}

// reportBursts asks for every pod of a fleet at one moment. The administrator is exempt from flow control,
// so all of those evictions reach the webhook together.
func reportBursts(ctx context.Context, runs int) error {
	fmt.Printf("\n| %d evictions at once | Held | Median, s | 99th percentile, s | Longest, s | Outages |\n", burst.pods())
	fmt.Println("|---|--:|--:|--:|--:|--:|")
	for range runs {
		for _, way := range []struct {
			name    string
			install func(context.Context, *lab.Site) error
		}{{"the function, every container cold", installFunction}, {"`lifeboat serve`, two replicas", installServe}} {
			answers, outages, err := tryBurst(ctx, way.install)
			if err != nil {
				return fmt.Errorf("%s: %w", way.name, err)
			}
			slices.SortFunc(answers, func(a, b answer) int { return int(a.took - b.took) })
			at := func(percent int) float64 { return answers[len(answers)*percent/100-1].took.Seconds() }
			held := len(slices.DeleteFunc(slices.Clone(answers), func(a answer) bool { return !a.isHeld }))
			fmt.Printf("| %s | %d | %.1f | %.1f | %.1f | %d |\n", way.name, held, at(50), at(99), at(100), outages)
		}
	}
	return nil
}

func installFunction(ctx context.Context, site *lab.Site) error { return site.DeployWebhook(ctx) }

func installServe(ctx context.Context, site *lab.Site) error {
	served, err := site.Serve(ctx)
	for i := 0; i < 2 && err == nil; i++ {
		_, err = served.StartReplica(ctx)
	}
	return err
}

// connectDrainers gives each node's drainer an open connection, as one has that has listed the pods.
func connectDrainers(ctx context.Context, site *lab.Site, instances []string) (map[string]rest.Interface, error) {
	drainers := map[string]rest.Interface{}
	for _, instance := range instances {
		config, err := clientcmd.BuildConfigFromFlags("", site.Kubeconfig)
		if err != nil {
			return nil, err
		}
		// Naming the proxy keeps client-go from sharing one transport.
		config.QPS, config.Proxy = -1, http.ProxyFromEnvironment
		core, err := typedcorev1.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		if _, err := core.Nodes().Get(ctx, lab.NodeName(instance), metav1.GetOptions{}); err != nil {
			return nil, err
		}
		drainers[lab.NodeName(instance)] = core.RESTClient()
	}
	return drainers, nil
}

func tryBurst(
	ctx context.Context, install func(context.Context, *lab.Site) error,
) (_ []answer, outages int, err error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	plane, err := lab.StartControlPlane(ctx)
	if err != nil {
		return nil, 0, err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	site, err := plane.NewSite(ctx, "bench", lab.Settings{Cluster: "webhook: true"},
		slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	if err != nil {
		return nil, 0, err
	}
	defer site.Close()
	leaving, err := site.Populate(ctx, burst.nodes, burst.nodes, burst.workloads(site.Name, burst.nodes)...)
	if err != nil {
		return nil, 0, err
	}
	pods, err := site.Client.CoreV1().Pods(site.Name).List(ctx, metav1.ListOptions{})
	if err := errors.Join(err, site.Cordon(ctx, leaving...), install(ctx, site)); err != nil {
		return nil, 0, err
	}
	witness, err := site.Watch(ctx)
	if err != nil {
		return nil, 0, err
	}
	drainers, err := connectDrainers(ctx, site, leaving)
	if err != nil {
		return nil, 0, err
	}

	answers, _ := parallel.Map(pods.Items, parallel.Unlimited, func(pod corev1.Pod) (answer, error) {
		began := time.Now()
		err := site.Evict(ctx, drainers[pod.Spec.NodeName], pod.Name).Error()
		return answer{lab.IsHeld(err), time.Since(began)}, nil
	})

	// From here on they are asked for as any drainer would.
	if err := errors.Join(site.KubectlDrain(ctx, leaving...), site.AwaitWhole(ctx)); err != nil {
		return nil, 0, err
	}
	report, err := witness.Report(ctx)
	return answers, len(report.Outages), err
}
