package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lifeboat-k8s/lifeboat/internal/command/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

type drainFlags struct {
	*clusterFlags
	consent                       terms.Consent
	policy                        plan.Policy
	selector, podSelector, dryRun string
	timeline                      string
	workers                       int
	gracePeriod, skipWait         int32
	timeout                       time.Duration
}

func newDrain() *cobra.Command {
	var f drainFlags
	command := &cobra.Command{
		Use:   "drain NODE... [-l SELECTOR]",
		Short: "Empty nodes of any cluster, starting each pod's replacement before evicting it",
		Long: `Cordon all the nodes, then drain them side by side. A Deployment's or Argo Rollout's pod is evicted
only once its replacement is available. Afterwards kubectl uncordon restores a node.
A NODE is a node's name, or the ID of its instance.

On a timeout or Ctrl-C it finishes or undoes the moves that have begun, says what is left, and fails.`,
		Example: `  lifeboat drain worker-1 worker-2
  lifeboat drain -l pool=blue --dry-run
  lifeboat drain -l pool=blue --workers 5 --delete-emptydir-data --timeout 30m`,
		RunE: f.run,
	}
	flags := command.Flags()
	flags.StringVarP(&f.selector, "selector", "l", "", "also drain the nodes with these labels")
	flags.IntVar(&f.workers, "workers", 0, "how many nodes to drain at a time; 0 is all")
	flags.StringVar(&f.dryRun, "dry-run", "none",
		"print each pod's decision and write nothing; client and server mean the same")
	flags.Lookup("dry-run").NoOptDefVal = "client"
	flags.DurationVar(&f.timeout, "timeout", 0, "give up after this long; 0 is never")
	flags.DurationVar(&f.policy.SurgeTimeout, "surge-timeout", config.Default().SurgeTimeout,
		"how long a pod waits for its replacement")
	addWithdrawDelay(flags, &f.policy.WithdrawDelay)
	flags.BoolVar(&f.consent.EvictAfterTimeout, "evict-after-timeout", false,
		"after --surge-timeout evict the pod, rather than leave it and fail")
	flags.BoolVar(&f.consent.IgnoreWaits, "ignore-wait-annotations", false, ignoreWaitsUsage)
	flags.StringVar(&f.timeline, "timeline", "",
		"write an SVG `file` with a row per workload, old pods over new, and any gap in red")
	flags.BoolVar(&f.consent.Force, "force", false, "also evict pods that no controller would replace")
	flags.BoolVar(&f.consent.DeleteEmptyDirData, "delete-emptydir-data", false,
		"also move pods with emptyDir volumes, whose data is lost")
	flags.BoolVar(&f.policy.DisableEviction, "disable-eviction", false,
		"delete pods rather than evict them, which goes past their budgets")
	flags.Int32Var(&f.gracePeriod, "grace-period", -1,
		"seconds that each pod gets to stop; if negative, its own grace period")
	flags.StringVar(&f.podSelector, "pod-selector", "", "move only the pods with these labels")
	flags.Int32Var(&f.skipWait, "skip-wait-for-delete-timeout", 0,
		"wait for a pod until its deletion timestamp is this many seconds old; by default 2")
	flags.Bool("ignore-daemonsets", true, "changes nothing: DaemonSets' pods are always left")
	flags.Int64("chunk-size", 0, "changes nothing")
	flags.Lookup("chunk-size").Hidden = true
	f.clusterFlags = addClusterFlags(command)
	return command
}

func (f *drainFlags) run(command *cobra.Command, args []string) error {
	targets, err := f.targets(args)
	if err != nil {
		return err
	}
	dryRun, known := map[string]bool{"none": false, "false": false, "client": true, "server": true, "true": true}[f.dryRun]
	if !known {
		return fmt.Errorf("--dry-run is %q: use none, client or server", f.dryRun)
	}
	if dryRun && f.timeline != "" {
		return errors.New("--timeline draws what really happens, so it does not go with --dry-run")
	}
	if err := f.completePolicy(); err != nil {
		return err
	}
	ctx, cancel, err := withTimeout(command.Context(), f.timeout)
	if err != nil {
		return err
	}
	defer cancel()
	return f.withCluster(command, drain.Pod.IsLeft, func(c drain.Command) (drain.Report, error) {
		if c.Policy, c.Consent, c.Workers = f.policy, f.consent, f.workers; dryRun {
			return c.DryRun(ctx, targets)
		}
		if f.timeline != "" {
			return drainWithTimeline(ctx, c, targets, f.timeline)
		}
		return c.Drain(ctx, targets)
	})
}

func (f *drainFlags) targets(args []string) (drain.Targets, error) {
	names, err := nodeNames(args)
	if err != nil {
		return drain.Targets{}, err
	}
	selector, err := labels.Parse(f.selector)
	if err != nil {
		return drain.Targets{}, fmt.Errorf("--selector is %q: %w", f.selector, err)
	}
	// An empty selector, as from a variable that was not set, must never mean every node.
	if len(names) == 0 && selector.Empty() {
		return drain.Targets{}, errors.New("name at least one node, or pass -l SELECTOR")
	}
	return drain.Targets{Names: names, Selector: selector.String()}, nil
}

func (f *drainFlags) completePolicy() (err error) {
	switch {
	case f.workers < 0:
		return fmt.Errorf("--workers is %d: use a positive number, or 0 for all", f.workers)
	case f.policy.SurgeTimeout <= 0:
		return fmt.Errorf("--surge-timeout is %s: use a positive duration", f.policy.SurgeTimeout)
	}
	if f.policy.PodSelector, err = labels.Parse(f.podSelector); err != nil {
		return fmt.Errorf("--pod-selector is %q: %w", f.podSelector, err)
	}
	if f.gracePeriod >= 0 {
		f.policy.GracePeriod = new(int64(f.gracePeriod))
	}
	f.policy.SkipWaitForDeleteTimeout = time.Duration(f.skipWait) * time.Second
	return nil
}
