// Command traffic is `make traffic`: it drains real nodes under load, and counts the requests that fail.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/lifeboat-k8s/lifeboat/test/lab/kubelets"
)

const allRows = "kubectl,hasty,lifeboat,hook,spot,serve,balancers"

func main() {
	rows := flag.String("rows", allRows, "what to run")
	rounds := flag.Int("rounds", 1, "drains for each row but balancers")
	flag.Parse()
	kubelets.Main("traffic", func(ctx context.Context, hub *kubelets.Hub) error {
		picked := strings.Split(*rows, ",")
		isUnknown := func(row string) bool { return !slices.Contains(strings.Split(allRows, ","), row) }
		if *rounds < 1 || slices.ContainsFunc(picked, isUnknown) {
			return errors.New("ROUNDS is 1 or more, and ROWS is any of " + allRows)
		}
		inCluster := part{
			name: "services", deploy: (*trial).deployServers, rounds: *rounds, after: time.Second,
			drainers: slices.DeleteFunc(drainers, func(d drainer) bool { return !slices.Contains(picked, d.row) }),
		}
		balanced := part{name: "balancers", deploy: (*trial).deployBalanced, rounds: 1, after: lag + checkInterval}
		if slices.Contains(picked, balanced.name) {
			balanced.drainers = []drainer{lifeboat, hasty}
		}
		// The chart's removal comes last of all. Without its admission policies, kubelets undo withdrawals.
		return errors.Join(balanced.run(ctx, hub), inCluster.run(ctx, hub))
	})
}

// A part is one table.
type part struct {
	name     string
	deploy   func(*trial, context.Context) ([]stream, error)
	drainers []drainer
	rounds   int
	// after is how long the requests go on once a drain has ended.
	after time.Duration
}

func (p part) run(ctx context.Context, hub *kubelets.Hub) error {
	if len(p.drainers) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t, err := newTrial(ctx, hub, p.name)
	if err != nil {
		return err
	}
	streams, err := p.deploy(t, ctx)
	results := make([]result, len(p.drainers))
	for i := 0; err == nil && i < len(results); i++ {
		results[i], err = t.measure(ctx, p.drainers[i], streams, p.rounds, p.after)
	}
	if err = errors.Join(err, t.end(ctx)); err != nil {
		return err
	}
	return errors.Join(p.report(streams, results, false), p.report(streams, results, true))
}

// report fails unless each drainer has done to new connections as expected. Nothing is promised of kept-alive ones.
func (p part) report(streams []stream, results []result, keptAlive bool) error {
	var columns []int
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	heading := map[bool]string{false: "Failed on new connections", true: "Failed on kept-alive connections"}[keptAlive]
	for i, s := range streams {
		if s.keepsAlive == keptAlive {
			columns, heading = append(columns, i), heading+"\t"+s.name
		}
	}
	if len(columns) == 0 {
		return nil
	}
	fmt.Fprintf(table, "\n%s\tIn all\tOf\tSeconds\n", heading)
	var problems []error
	for row, d := range p.drainers {
		var total tally
		line := d.name
		for _, i := range columns {
			total, line = total.plus(results[row].tallies[i]), fmt.Sprint(line, "\t", results[row].tallies[i].failed)
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%.0f\n", line, total.failed, total.sent, results[row].took.Seconds())
		switch {
		case keptAlive || d.loses == (total.failed > 0):
		case d.loses:
			problems = append(problems, fmt.Errorf("no request failed under %s, so the trial proves nothing", d.name))
		default:
			problems = append(problems, fmt.Errorf("%d requests failed under %s, such as %w", total.failed, d.name, total.first))
		}
	}
	return errors.Join(append(problems, table.Flush())...)
}
