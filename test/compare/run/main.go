// Command run is `make compare`: generated fleets, each drained with kubectl and with lifeboat.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-k8s/lifeboat/test/compare"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

const fleetsAtOnce = 4

// A campaign is the fleets of consecutive seeds.
type campaign struct {
	first, fleets uint64
	logs          string

	mu    sync.Mutex
	total compare.Result
}

func main() {
	c := &campaign{}
	flag.Uint64Var(&c.first, "seed", 1, "that of the first fleet")
	flag.Uint64Var(&c.fleets, "fleets", 25, "how many")
	flag.StringVar(&c.logs, "logs", "", "the `folder` for the drainers' logs")
	flag.Parse()
	lab.Main("compare", c.logs, c.run)
}

func (c *campaign) run(ctx context.Context, plane *lab.ControlPlane) error {
	trying, ctx := errgroup.WithContext(ctx)
	trying.SetLimit(fleetsAtOnce)
	for i := range c.fleets {
		trying.Go(func() error { return c.try(ctx, plane, c.first+i) })
	}
	if err := trying.Wait(); err != nil {
		return err
	}
	fmt.Printf("\n%d workloads: %d were held against kubectl, and %d to no dip, %d of them Rollouts.\n",
		c.fleets*compare.FleetSize, c.total.Compared, c.total.Surgeable, c.total.Rollouts)
	if fmt.Printf("%s.\n", c.total.Records); len(c.total.Broken) > 0 {
		return fmt.Errorf("promises were broken %d times", len(c.total.Broken))
	}
	if c.total.Records.UnknownRecords*20 >= c.total.Records.Records {
		return errors.New("with no fault, fewer than 5% of the records may say unknown")
	}
	fmt.Println("No promise was broken.")
	return nil
}

func (c *campaign) try(ctx context.Context, plane *lab.ControlPlane, seed uint64) error {
	logs := map[string]io.Writer{}
	for _, drainer := range compare.Drainers() {
		log, err := os.Create(filepath.Join(c.logs, fmt.Sprintf("seed-%d-%s.log", seed, drainer)))
		if err != nil {
			return err
		}
		defer log.Close()
		logs[drainer] = log
	}
	result, err := compare.Run(ctx, plane, seed, logs)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total.Broken = append(c.total.Broken, result.Broken...)
	c.total.Compared, c.total.Surgeable = c.total.Compared+result.Compared, c.total.Surgeable+result.Surgeable
	c.total.Rollouts, c.total.Records = c.total.Rollouts+result.Rollouts, c.total.Records.Add(result.Records)
	fmt.Printf("Seed %d: %d workloads were held against kubectl, and %d to no dip. %s.\n",
		seed, result.Compared, result.Surgeable, result.Records)
	for _, finding := range result.Broken {
		fmt.Println("    BROKEN", finding)
	}
	if len(result.Broken) > 0 {
		fmt.Printf("    To repeat it: make compare SEED=%d FLEETS=1\n", seed)
	}
	return nil
}
