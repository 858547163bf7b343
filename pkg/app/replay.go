package app

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/cluster"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/queue"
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
	locate, err := cluster.Kubeconfig(settings.Clusters)
	if err != nil {
		return err
	}
	var jobs queue.Memory
	app := wire(options, settings, locate, &jobs)

	failures := app.dispatch.Handle(ctx, event).BatchItemFailures
	for batch := jobs.Receive(); len(batch.Records) > 0; batch = jobs.Receive() {
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted before %d of the drains had finished: replay the same events to finish them", len(batch.Records))
		}
		failures = append(failures, app.drain.Handle(ctx, batch).BatchItemFailures...)
	}
	if len(failures) == 0 {
		return nil
	}
	names := make([]string, len(failures))
	for i, failure := range failures {
		names[i] = failure.ItemIdentifier
	}
	return fmt.Errorf("not dealt with, for the causes logged: %s", strings.Join(names, ", "))
}
