// Command karpenter is `make karpenter`: real Karpenter replaces a drifted node and consolidates one,
// first alone and then behind the webhook. Last it replaces one while lifeboat dies.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"text/tabwriter"
)

const isolated = "isolated"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	if !slices.Equal(os.Args[1:], []string{isolated}) {
		err = runIsolated(ctx, isolated)
	} else if err = raiseLoopback(); err == nil {
		err = run(ctx)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "karpenter:", err)
		os.Exit(1)
	}
}

// A way is how Karpenter runs, and what it is given to do.
type way struct {
	name       string
	hasWebhook bool
	causes     []cause
}

var (
	alone  = way{"alone", false, []cause{trial.drift, trial.consolidate}}
	held   = way{"behind the webhook", true, alone.causes}
	killed = way{"with lifeboat killed in mid-hold", true, []cause{trial.driftAndDie}}
)

// run also fails if Karpenter alone causes no outage, since the trial would then prove nothing.
func run(ctx context.Context) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "Karpenter\tCause\tNodes launched\tPods stopped\tOutages\tDips\tSeconds")
	results := map[string][]result{}
	for _, w := range []way{alone, held, killed} {
		fmt.Fprintln(os.Stderr, "Running Karpenter", w.name)
		found, err := try(ctx, w)
		if results[w.name] = found; err != nil {
			return errors.Join(table.Flush(), fmt.Errorf("%s: %w", w.name, err))
		}
		for _, r := range found {
			fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%.0f\n",
				w.name, r.cause, r.launched, r.stopped, r.outages, r.dips, r.took.Seconds())
		}
	}
	problems := []error{table.Flush()}
	for i, without := range results[alone.name] {
		with := results[held.name][i]
		if without.outages == 0 || with.stopped == 0 || with.dips > 0 ||
			with.launched > without.launched || with.stopped > without.stopped {
			problems = append(problems, fmt.Errorf("the %s went otherwise than expected", with.cause))
		}
	}
	return errors.Join(problems...)
}
