package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/retry"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const reportsRow = "reports"

// reportStatus times `lifeboat status` while 50 and then 500 nodes of ten pods each are being scaled in.
func reportStatus(ctx context.Context, site *lab.Site, runs int) error {
	const nodes, podsPerNode, replicas, spares = 500, 10, 5, 250
	var workloads []lab.Workload
	for i := range nodes * podsPerNode / replicas {
		workloads = append(workloads, auditedWorkload(i, replicas))
	}
	leaving, err := site.Populate(ctx, nodes, spares, workloads...)
	if err != nil {
		return err
	}
	fmt.Println("\n| Nodes | Requests | Memory, MB | `lifeboat status`, s | `kubectl get pods -A -o json`, s | Ratio |")
	fmt.Println("|--:|--:|--:|--:|--:|--:|")
	for _, count := range []int{nodes / 10, nodes} {
		for _, instance := range leaving[:count] {
			if err := markScaledIn(ctx, site, lab.NodeName(instance)); err != nil {
				return err
			}
		}
		if !lab.Sleep(ctx, 20*time.Second) {
			return ctx.Err()
		}
		if err := measureReading(ctx, site, "status", count, runs); err != nil {
			return err
		}
	}
	return nil
}

// markScaledIn leaves a node as a drain's first pass finds it, so that every run has the same to show.
func markScaledIn(ctx context.Context, site *lab.Site, name string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := site.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		now := time.Now()
		hook := terms.Entry{Cause: terms.Terminate, Began: now, Notice: terms.Notice{At: now, Deadline: now.Add(time.Hour)}}
		mark.Cordon(mark.Draining, now)(node)
		mark.Enter(terms.Entries{hook}, 10*time.Minute, now)(node)
		_, err = site.Client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

// reportHistory times `lifeboat history` against a loop that only fetches the last line of each drain.
func reportHistory(ctx context.Context, site *lab.Site, runs int) error {
	if err := site.Install(); err != nil {
		return err
	}
	group := topology.UrgentDrain().Function
	site.Cloud.LogGroup(topology.Sweep().Function)
	log, logged := slog.New(slog.NewJSONHandler(site.Cloud.LogGroup(group), nil)), 0
	fmt.Println("\n| Records | Memory, MB | `lifeboat history`, s | Fetching them, s | Ratio |")
	fmt.Println("|--:|--:|--:|--:|--:|")
	for _, records := range []int{100, 10_000} {
		for ; logged < records; logged++ {
			logDrain(log, logged)
		}
		var ours, bare []float64
		memory := 0.0
		for range runs {
			command, err := lab.Command(ctx, site.Dir, "lifeboat", "history")
			if err != nil {
				return err
			}
			command.Stdout, command.Stderr, command.Env = io.Discard, os.Stderr, append(command.Env, site.Cloud.Environment()...)
			began := time.Now()
			megabytes, err := runAndWeigh(command, "lifeboat")
			ours, memory, began = append(ours, time.Since(began).Seconds()), max(memory, megabytes), time.Now()
			pages := cloudwatchlogs.NewFilterLogEventsPaginator(cloudwatchlogs.NewFromConfig(site.Cloud.Config()),
				&cloudwatchlogs.FilterLogEventsInput{LogGroupName: &group, FilterPattern: new(`{ $.msg = "drain record" }`)})
			for err == nil && pages.HasMorePages() {
				_, err = pages.NextPage(ctx)
			}
			if bare = append(bare, time.Since(began).Seconds()); err != nil {
				return err
			}
		}
		slices.Sort(ours)
		slices.Sort(bare)
		fmt.Printf("| %d | %.0f | %.2f | %.2f | %.2f |\n",
			records, memory, ours[runs/2], bare[runs/2], ours[runs/2]/bare[runs/2])
	}
	return nil
}

// logDrain writes the lines of a drain that surges 20 workloads, five at a time.
func logDrain(log *slog.Logger, n int) {
	now := time.Now().UTC()
	r := history.Record{
		Version: history.Version, ID: fmt.Sprint("i-", n), Cluster: "production", Node: fmt.Sprint("node-", n),
		Cause: "terminate", Began: now, AsOf: now, Outcome: history.UnderWay,
	}
	log.Info(history.UnderWayMessage, history.LogKey, r)
	var all []history.Workload
	for i := range 20 {
		name := fmt.Sprint("app-", (n+i)%500)
		all = append(all, history.Workload{
			Namespace: "shop", Kind: "Deployment", Name: name, UID: string(uuid.NewUUID()), Selector: "app=" + name,
			Surged: 1, Reason: "its replacement is available",
			Stopped: map[string]history.End{name + "-6745f95f8d-gqgd2": "surged"},
			Ready:   3, FewestReady: 3, Seen: history.Spans{{From: now, To: now}},
		})
	}
	for _, r.Workloads = range append([][]history.Workload{all}, slices.Collect(slices.Chunk(all, 5))...) {
		log.Info(history.RoutineMessage, history.LogKey, r)
	}
	r.Workloads, r.AsOf, r.Ended, r.Outcome = all, time.Time{}, now, history.Drained
	log.Info(history.LogMessage, history.LogKey, r)
}
