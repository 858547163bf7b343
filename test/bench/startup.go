package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/lab"
)

// reportStartup prints each function's size, and how much longer its first invocation takes than its second.
func reportStartup(ctx context.Context) (err error) {
	plane, err := lab.StartControlPlane(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	site, err := plane.NewSite(ctx, "bench", lab.Settings{}, slog.Default())
	if err != nil {
		return err
	}
	defer site.Close()
	fmt.Print("\n| Function | MB | Start-up, ms (spread) |\n|---|--:|--:|\n")
	for _, stage := range []topology.Stage{
		topology.Dispatch(), topology.UrgentDrain(), topology.Launch(), topology.Sweep(), topology.Webhook(),
	} {
		path, err := lab.Built(filepath.Join(".tools", "bin", stage.Function))
		if err != nil {
			return err
		}
		binary, err := os.Stat(path)
		times := make([]time.Duration, 3)
		for i := 0; err == nil && i < len(times); i++ {
			times[i], err = coldStart(ctx, site, stage)
		}
		if err != nil {
			return err
		}
		slices.Sort(times)
		fmt.Printf("| %s | %.0f | %d (%d–%d) |\n", stage.Function, float64(binary.Size())/1e6, times[1].Milliseconds(),
			times[0].Milliseconds(), times[2].Milliseconds())
	}
	return nil
}

// answersToNothing are what sweep, a queue's function and the webhook say to an empty event.
var answersToNothing = []string{
	"null", `{"batchItemFailures":null}`,
	`{"statusCode":403,"headers":null,"body":"Forbidden","isBase64Encoded":false,"cookies":null}`,
}

func coldStart(ctx context.Context, site *lab.Site, stage topology.Stage) (time.Duration, error) {
	function, err := site.Emulate(ctx, stage)
	if err != nil {
		return 0, err
	}
	defer function.Stop()
	var took [2]time.Duration
	for i := range took {
		began := time.Now()
		answer, err := function.Invoke(ctx, []byte("{}"))
		if err != nil || !slices.Contains(answersToNothing, string(answer)) {
			return 0, errors.Join(err, fmt.Errorf("%s answered %s", stage.Function, answer))
		}
		took[i] = time.Since(began)
	}
	return took[0] - took[1], nil
}
