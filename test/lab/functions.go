package lab

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/pkg/app"
)

// sweepRest stands for the minute between sweeps.
const sweepRest = time.Second

// Handlers are wired as in one function: they call AWS under its name, and reach the cluster by EKS's token, with only lifeboat's rights.
func (s *Site) Handlers(stage topology.Stage) (*app.App, error) {
	return app.New(app.Options{
		ConfigFile: s.ConfigFile(), AWS: s.Cloud.ConfigAs(stage.Function), Log: s.log, Metrics: s.Metrics,
		EventsQueueURL: s.Events.URL, DrainQueueURL: s.Jobs.URL, LaunchQueueURL: s.Launches.URL,
	})
}

// StartFunctions feeds the handlers from the queues, until the site is closed. It starts no sweep.
func (s *Site) StartFunctions(ctx context.Context) error {
	dispatch, dispatchErr := s.Handlers(topology.Dispatch())
	drain, drainErr := s.Handlers(topology.Drain())
	launch, launchErr := s.Handlers(topology.Launch())
	if err := errors.Join(dispatchErr, drainErr, launchErr); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	s.stop = append(s.stop, cancel)
	for _, p := range []poller{
		{queue: s.Events.URL, stage: topology.Dispatch(), handler: dispatch.Dispatch},
		{queue: s.Jobs.URL, stage: topology.Drain(), handler: drain.Drain},
		{queue: s.Launches.URL, stage: topology.Launch(), handler: launch.Launch},
	} {
		// Lambda polls with the function's role.
		p.sqs, p.invocations, p.log = sqs.NewFromConfig(s.Cloud.ConfigAs(p.stage.Function)), &s.invocations, s.log
		s.background.Go(func() { p.run(ctx) })
	}
	return nil
}

// StartSweeps runs one sweep after another, until the site is closed.
func (s *Site) StartSweeps(ctx context.Context) error {
	handlers, err := s.Handlers(topology.Sweep())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	s.stop = append(s.stop, cancel)
	s.background.Go(func() {
		for ctx.Err() == nil {
			alive, done := s.invocations.begin(ctx)
			// It logs its errors, and Lambda does nothing about them.
			_ = handlers.Sweep(alive)
			if killed := done(); !killed {
				sleep(ctx, sweepRest)
			}
		}
	})
	return nil
}

// Kill ends every running invocation, so that it can make no further call. Their messages come again at once.
func (s *Site) Kill() {
	s.invocations.kill()
	for _, queue := range []Queue{s.Events, s.Jobs, s.Launches} {
		s.Cloud.Reveal(queue.URL)
	}
}

// invocations are those that are running.
type invocations struct {
	mu      sync.Mutex
	running map[context.Context]context.CancelFunc
}

func (i *invocations) begin(parent context.Context) (_ context.Context, done func() (killed bool)) {
	ctx, cancel := context.WithCancel(parent)
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.running == nil {
		i.running = map[context.Context]context.CancelFunc{}
	}
	i.running[ctx] = cancel
	return ctx, func() bool {
		defer cancel()
		i.mu.Lock()
		defer i.mu.Unlock()
		delete(i.running, ctx)
		return ctx.Err() != nil
	}
}

func (i *invocations) kill() {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, cancel := range i.running {
		cancel()
	}
}

// sleep reports whether it ran its course.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
