package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const auditRow = "audit"

// withSite gives a report a cluster of its own.
func withSite(ctx context.Context, runs int, report func(context.Context, *lab.Site, int) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	plane, err := lab.StartControlPlane(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	site, err := plane.NewSite(ctx, "bench", lab.Settings{}, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer site.Close()
	return report(ctx, site, runs)
}

// reportAudit grows one cluster from 500 pods to 5,000, and times an audit against kubectl's list of the pods.
func reportAudit(ctx context.Context, site *lab.Site, runs int) error {
	const podsPerNode, replicas = 25, 5
	fmt.Println("\n| Pods | Requests | Memory, MB | `lifeboat audit`, s | `kubectl get pods -A -o json`, s | Ratio |")
	fmt.Println("|--:|--:|--:|--:|--:|--:|")
	running := 0
	for _, pods := range []int{500, 5000} {
		var added []lab.Workload
		for i := running / replicas; i < pods/replicas; i++ {
			added = append(added, auditedWorkload(i, replicas))
		}
		if _, err := site.Populate(ctx, (pods-running)/podsPerNode, 0, added...); err != nil {
			return err
		}
		if running = pods; !lab.Sleep(ctx, 20*time.Second) {
			return ctx.Err()
		}
		if err := measureReading(ctx, site, "audit", pods, runs); err != nil {
			return err
		}
	}
	return nil
}

// auditedWorkload gives every second one a budget, and every fifth anti-affinity, which costs an audit most.
func auditedWorkload(i int, replicas int32) lab.Workload {
	w := lab.Workload{Name: fmt.Sprint("app-", i), Replicas: replicas, Startup: time.Second}
	if i%2 == 0 {
		w.Budget = &policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1))}
	}
	if i%5 == 0 {
		w.Adjust = func(spec *appsv1.DeploymentSpec) {
			apart := []corev1.PodAffinityTerm{{LabelSelector: spec.Selector, TopologyKey: corev1.LabelHostname}}
			spec.Template.Spec.Affinity = &corev1.Affinity{
				PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: apart},
			}
		}
	}
	return w
}

// measureReading prints a row for a command that only reads the cluster.
func measureReading(ctx context.Context, site *lab.Site, reading string, size, runs int) error {
	var requests atomic.Int32
	proxy, err := site.Proxy(func(*http.Request) { requests.Add(1) })
	if err != nil {
		return err
	}
	defer proxy.Close()
	var problems []error
	run := func(tool string, args ...string) (seconds, megabytes float64) {
		command, err := lab.Command(ctx, site.Dir, tool, append(args, "--kubeconfig="+site.Kubeconfig)...)
		began := time.Now()
		if err == nil {
			command.Stdout = io.Discard
			megabytes, err = runAndWeigh(command, tool)
		}
		problems = append(problems, err)
		return time.Since(began).Seconds(), megabytes
	}
	_, memory := run("lifeboat", reading, "--server="+proxy.URL)
	var ours, theirs []float64
	for range runs {
		seconds, megabytes := run("lifeboat", reading)
		ours, memory = append(ours, seconds), max(memory, megabytes)
		seconds, _ = run("kubectl", "get", "pods", "-A", "-o", "json")
		theirs = append(theirs, seconds)
	}
	slices.Sort(ours)
	slices.Sort(theirs)
	fmt.Printf("| %d | %d | %.0f | %.1f | %.1f | %.2f |\n",
		size, requests.Load(), memory, ours[runs/2], theirs[runs/2], ours[runs/2]/theirs[runs/2])
	return errors.Join(problems...)
}

// runAndWeigh looks often, since the command is soon over. The kernel's own account of a child includes its parent.
func runAndWeigh(command *exec.Cmd, name string) (megabytes float64, _ error) {
	if err := command.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case err := <-ended:
			return megabytes, err
		case <-time.After(10 * time.Millisecond):
			megabytes = max(megabytes, largest(strconv.Itoa(command.Process.Pid), []string{name}))
		}
	}
}
