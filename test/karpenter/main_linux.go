// Command karpenter is `make karpenter`: real Karpenter replaces a drifted node and consolidates one,
// first alone and then behind the webhook.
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

// run also fails if Karpenter alone causes no outage, since the trial would then prove nothing.
func run(ctx context.Context) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "Karpenter\tCause\tPods moved\tOutages\tDips\tSeconds")
	var problems []error
	for _, name := range []string{"alone", "behind the webhook"} {
		fmt.Fprintln(os.Stderr, "Running Karpenter", name)
		isHeld := name != "alone"
		results, err := try(ctx, isHeld)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, r := range results {
			fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%.0f\n", name, r.cause, r.moved, r.outages, r.dips, r.took.Seconds())
			if r.moved == 0 || isHeld && r.dips > 0 || !isHeld && r.outages == 0 {
				problems = append(problems, fmt.Errorf("%s, the %s went otherwise than expected", name, r.cause))
			}
		}
	}
	return errors.Join(append(problems, table.Flush())...)
}
