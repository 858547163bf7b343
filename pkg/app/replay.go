package app

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/handler/launch"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

// These are short, since someone is waiting.
const (
	replayLinger   = 15 * time.Second
	accountTimeout = 5 * time.Second
)

// Replay runs the handlers in this process until a batch of notices is dealt with. It uses no
// queue, and reaches clusters through the user's kubeconfig. Its error names the messages that failed.
func Replay(ctx context.Context, options Options, event events.SQSEvent) error {
	settings := config.Default()
	if options.ConfigFile != "" {
		var err error
		if settings, err = config.Load(options.ConfigFile); err != nil {
			return err
		}
	}
	locate, err := kube.Kubeconfig(settings.Clusters)
	if err != nil {
		return err
	}
	var jobs queue.Memory[job.Job]
	var launches queue.Memory[job.Launch]
	options.AWS = forFunctions(options.AWS)
	app := wire(options, settings,
		wiring{
			account: accountOf(ctx, options), locate: locate, jobs: &jobs, launches: &launches,
			relaunches: &launches, linger: replayLinger,
		})

	failures := app.dispatch(ctx, event).BatchItemFailures
	var drained, launched workedOff
	parallel.Do(
		func() { drained = workOff(ctx, &jobs, app.drain, 0) },
		func() { launched = workOff(ctx, &launches, app.launch, launch.Rest) })
	if left := drained.left + launched.left; left > 0 {
		return fmt.Errorf("interrupted before %d of the drains and launches had finished: "+
			"replay the same events to finish them", left)
	}
	failures = slices.Concat(failures, drained.failures, launched.failures)
	if len(failures) == 0 {
		return nil
	}
	names := make([]string, len(failures))
	for i, failure := range failures {
		names[i] = failure.ItemIdentifier
	}
	return fmt.Errorf("not dealt with, for the causes logged: %s", strings.Join(names, ", "))
}

// accountOf is empty where the endpoint has no STS. EC2 and Auto Scaling still know only their own account's instances.
func accountOf(ctx context.Context, options Options) string {
	ctx, cancel := context.WithTimeout(ctx, accountTimeout)
	defer cancel()
	account, err := fleet.AccountOf(ctx, options.AWS)
	if err != nil {
		cmp.Or(options.Log, slog.Default()).Warn("could not tell which account this is, so the events' own is not checked",
			"error", err)
	}
	return account
}

type workedOff struct {
	failures []events.SQSBatchItemFailure
	// left counts the jobs that an interruption left unfinished.
	left int
}

func workOff[J job.Queued[J]](
	ctx context.Context, jobs *queue.Memory[J], handle batchHandler, rest time.Duration,
) workedOff {
	var result workedOff
	var pause time.Duration
	for batch := jobs.Receive(); len(batch.Records) > 0; batch, pause = jobs.Receive(), rest {
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		if ctx.Err() != nil {
			result.left = len(batch.Records)
			break
		}
		result.failures = append(result.failures, handle(ctx, batch).BatchItemFailures...)
	}
	return result
}
