// Command run is `make chaos`: rounds of drains under random faults.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/lifeboat-k8s/lifeboat/test/chaos"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const rounds, nodesPerRound, roundsAtOnce = 20, 10, 7

// A campaign is all rounds of one seed.
type campaign struct {
	seed uint64
	logs string

	mu                                   sync.Mutex
	drains, moved, deadLetters, failures int
	struck                               map[chaos.Fault]int
}

func main() {
	c := &campaign{struck: map[chaos.Fault]int{}}
	flag.Uint64Var(&c.seed, "seed", rand.Uint64N(1e6), "repeats an earlier run")
	flag.StringVar(&c.logs, "logs", "", "the `folder` for the functions' logs")
	only := flag.Int("round", 0, "plays this round alone")
	flag.Parse()
	// client-go complains of every answer that a kill cuts short.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := c.run(ctx, *only)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func (c *campaign) run(ctx context.Context, only int) (err error) {
	if only < 0 || only > rounds {
		return fmt.Errorf("ROUND is from 1 to %d", rounds)
	}
	if err := os.MkdirAll(c.logs, 0o755); err != nil {
		return err
	}
	fmt.Printf("Seed %d. The functions log to %s.\n", c.seed, c.logs)
	plane, err := lab.StartControlPlane(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	playing, ctx := errgroup.WithContext(ctx)
	playing.SetLimit(roundsAtOnce)
	for round := 1; round <= rounds; round++ {
		if only == 0 || only == round {
			playing.Go(func() error { return c.play(ctx, plane, round) })
		}
	}
	if err := playing.Wait(); err != nil {
		return err
	}
	fmt.Printf("\nSeed %d: %d nodes drained, %d pods moved, %d dead letters.\n", c.seed, c.drains, c.moved, c.deadLetters)
	for _, fault := range slices.Sorted(maps.Keys(c.struck)) {
		fmt.Printf("%7d %s\n", c.struck[fault], fault)
	}
	if c.failures > 0 {
		return fmt.Errorf("a promise was broken in %d of the rounds", c.failures)
	}
	fmt.Println("No promise was broken.")
	return nil
}

func (c *campaign) play(ctx context.Context, plane *lab.ControlPlane, round int) error {
	plan := chaos.Random(c.seed, round, nodesPerRound)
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
		fmt.Printf("        To repeat it: make chaos SEED=%d ROUND=%d\n", c.seed, round)
	}
	return nil
}
