// Command verdicts is `make verdicts`: what `lifeboat audit` says of generated workloads, beside what then happens.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/lifeboat-k8s/lifeboat/test/compare"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const fleetSize, wantedPercent = 2 * compare.FleetSize, 97

func main() {
	first := flag.Uint64("seed", 1, "that of the first fleet")
	fleets := flag.Uint64("fleets", 5, "how many")
	logs := flag.String("logs", "", "the `folder` for the functions' logs")
	flag.Parse()
	lab.Main("verdicts", *logs, func(ctx context.Context, plane *lab.ControlPlane) error {
		var all []compare.Check
		for seed := *first; seed < *first+*fleets; seed++ {
			checks, err := try(ctx, plane, seed, *logs)
			if err != nil {
				return err
			}
			all = append(all, checks...)
		}
		return report(all)
	})
}

func try(ctx context.Context, plane *lab.ControlPlane, seed uint64, logs string) ([]compare.Check, error) {
	log, err := os.Create(filepath.Join(logs, fmt.Sprintf("seed-%d.log", seed)))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	checks, err := compare.CheckVerdicts(ctx, plane, seed, fleetSize, log)
	fmt.Printf("Seed %d: %d verdicts.\n", seed, len(checks))
	for _, check := range checks {
		if check.Said != check.Seen {
			fmt.Println("   ", check)
		}
	}
	return checks, err
}

func report(checks []compare.Check) error {
	counts, agreed := map[[2]string]int{}, 0
	for _, check := range checks {
		counts[[2]string{check.Said, check.Seen}]++
	}
	fmt.Println("\n| The audit said | Seen: safe | dips | outage | blocks |\n|---|--:|--:|--:|--:|")
	for _, said := range compare.Verdicts {
		fmt.Printf("| `%s` |", said)
		for _, seen := range compare.Verdicts {
			fmt.Printf(" %d |", counts[[2]string{said, seen}])
		}
		fmt.Println()
		agreed += counts[[2]string{said, said}]
	}
	fmt.Printf("\n%d of %d agree.\n", agreed, len(checks))
	switch {
	case slices.ContainsFunc(checks, func(c compare.Check) bool { return c.Said == "safe" && c.Seen != "safe" }):
		return errors.New("a workload that was called safe was not")
	case 100*agreed < wantedPercent*len(checks):
		return fmt.Errorf("fewer than %d%% agree", wantedPercent)
	}
	return nil
}
