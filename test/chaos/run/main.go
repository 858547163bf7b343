// Command run is `make chaos`: rounds of drains under random faults.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-k8s/lifeboat/test/chaos"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
)

const nodesPerRound, roundsAtOnce = 10, 11

// A campaign is all rounds of one seed.
type campaign struct {
	seed uint64
	logs string
	// allWebhooks gives every round a node behind the webhook, and not only every other.
	allWebhooks bool

	mu                                   sync.Mutex
	drains, moved, deadLetters, failures int
	struck                               map[chaos.Fault]int
	records                              witness.Tally
}

func main() {
	c := &campaign{struck: map[chaos.Fault]int{}}
	flag.Uint64Var(&c.seed, "seed", rand.Uint64N(1e6), "repeats an earlier run")
	flag.StringVar(&c.logs, "logs", "", "the `folder` for the functions' logs")
	flag.BoolVar(&c.allWebhooks, "webhook", false, "drains a node behind the webhook in every round")
	rounds, only := flag.Uint("rounds", 20, "how many to play"), flag.Uint("round", 0, "plays this round alone")
	flag.Parse()
	lab.Main("chaos", c.logs, func(ctx context.Context, plane *lab.ControlPlane) error {
		return c.run(ctx, plane, int(cmp.Or(*only, 1)), int(cmp.Or(*only, *rounds)))
	})
}

func (c *campaign) run(ctx context.Context, plane *lab.ControlPlane, first, last int) error {
	fmt.Printf("Seed %d.\n", c.seed)
	playing, ctx := errgroup.WithContext(ctx)
	playing.SetLimit(roundsAtOnce)
	for round := first; round <= last; round++ {
		playing.Go(func() error { return c.play(ctx, plane, round) })
	}
	if err := playing.Wait(); err != nil {
		return err
	}
	fmt.Printf("\nSeed %d: %d nodes drained, %d pods moved, %d dead letters.\n", c.seed, c.drains, c.moved, c.deadLetters)
	for _, fault := range slices.Sorted(maps.Keys(c.struck)) {
		fmt.Printf("%7d %s\n", c.struck[fault], fault)
	}
	if fmt.Printf("%s.\n", c.records); c.failures > 0 {
		return fmt.Errorf("a promise was broken in %d of the rounds", c.failures)
	}
	fmt.Println("No promise was broken.")
	return nil
}

func (c *campaign) play(ctx context.Context, plane *lab.ControlPlane, round int) error {
	plan := chaos.Random(c.seed, round, nodesPerRound)
	plan.Webhook = plan.Webhook || c.allWebhooks
	log, err := os.Create(filepath.Join(c.logs, plan.Name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	result, err := chaos.Run(ctx, plane, plan, log)
	if err != nil {
		return fmt.Errorf("%s: %w", plan, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drains, c.moved, c.deadLetters = c.drains+len(plan.Causes), c.moved+result.Moved, c.deadLetters+result.DeadLetters
	c.records = c.records.Add(result.Records)
	for fault, count := range result.Struck {
		c.struck[fault] += count
	}
	for stage, count := range result.Killed {
		c.struck[chaos.Fault("invocations killed on the queue "+stage)] += count
	}
	fmt.Printf("%4.0f s  %s\n", result.Took.Seconds(), plan)
	for _, finding := range result.Broken {
		fmt.Println("        BROKEN", finding)
	}
	if len(result.Broken) > 0 {
		c.failures++
		fmt.Printf("        To repeat it: make chaos SEED=%d ROUND=%d WEBHOOK=%t\n", c.seed, round, plan.Webhook)
	}
	return nil
}
