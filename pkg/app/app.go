// Package app wires up lifeboat's handlers. The Lambda functions, the command line
// and the lab all run them through it.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/cluster"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/dispatch"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/fleet"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/launch"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/queue"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/retire"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/sweep"
)

// launchLinger covers the time that most instances take to register.
const launchLinger = 3 * time.Minute

// Options say where the handlers find the world.
type Options struct {
	// ConfigFile is the path of lifeboat.yaml. Replay works without one.
	ConfigFile string
	AWS        aws.Config
	// DrainQueueURL is not used by Replay.
	DrainQueueURL string
	// LaunchQueueURL is needed only where groups have the launch hook. Replay does not use it.
	LaunchQueueURL string
	// Log defaults to slog's default logger.
	Log *slog.Logger
}

// App is the handlers of one installation.
type App struct {
	dispatch *dispatch.Handler
	drain    *retire.Handler
	launch   *launch.Handler
	sweep    *sweep.Handler
}

// New returns handlers that queue jobs in SQS, and reach their clusters through EKS.
func New(options Options) (*App, error) {
	if options.ConfigFile == "" || options.DrainQueueURL == "" {
		return nil, errors.New("the handlers need a configuration file and the drain queue's URL")
	}
	settings, err := config.Load(options.ConfigFile)
	if err != nil {
		return nil, err
	}
	client := sqs.NewFromConfig(options.AWS)
	jobs := queue.SQS[job.Job]{Client: client, URL: options.DrainQueueURL, FIFO: topology.Drain().FIFO}
	launches := queue.SQS[job.Launch]{Client: client, URL: options.LaunchQueueURL}
	app := wire(options, settings, cluster.EKS(options.AWS), jobs, launches)
	// A launch's first pass comes at once, and only its successors rest.
	launches.Delay = launch.Rest
	app.launch.Launches = launches
	return app, nil
}

// FromEnvironment returns the handlers as the stack has set them up in Lambda.
func FromEnvironment(ctx context.Context) (*App, error) {
	queueURL := os.Getenv(topology.DrainQueueVariable)
	if queueURL == "" {
		return nil, fmt.Errorf("%s is not set", topology.DrainQueueVariable)
	}
	account, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, err
	}
	log := slog.New(slog.NewJSONHandler(os.Stdout, nil))
	return New(Options{ConfigFile: topology.ConfigFile, AWS: account, DrainQueueURL: queueURL, LaunchQueueURL: os.Getenv(topology.LaunchQueueVariable), Log: log})
}

func wire(options Options, settings config.Config, locate cluster.Locator, jobs queue.Sender[job.Job], launches queue.Sender[job.Launch]) *App {
	log := options.Log
	if log == nil {
		log = slog.Default()
	}
	machines, clusters := fleet.New(options.AWS), cluster.NewPool(locate)
	return &App{
		dispatch: &dispatch.Handler{Config: settings, Fleet: machines, Clusters: clusters, Jobs: jobs, Launches: launches, Log: log},
		drain:    &retire.Handler{Config: settings, Fleet: machines, Clusters: clusters, Jobs: jobs, Log: log},
		launch:   &launch.Handler{Config: settings, Fleet: machines, Clusters: clusters, Launches: launches, Linger: launchLinger, Log: log},
		sweep:    &sweep.Handler{Config: settings, Fleet: machines, Clusters: clusters, Jobs: jobs, Log: log},
	}
}

// Dispatch handles a batch from the events queue. The response lists the messages that failed.
func (a *App) Dispatch(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	return a.dispatch.Handle(ctx, event), nil
}

// Drain handles a batch from the drain queue. The response lists the messages that failed.
func (a *App) Drain(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	return a.drain.Handle(ctx, event), nil
}

// Launch handles a batch from the launch queue. The response lists the messages that failed.
func (a *App) Launch(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	return a.launch.Handle(ctx, event), nil
}

// Sweep is to be called every minute. Its error says what is left for the next call.
func (a *App) Sweep(ctx context.Context) error { return a.sweep.Handle(ctx) }
