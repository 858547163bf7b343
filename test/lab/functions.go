package lab

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/pkg/app"
)

// Handlers are wired as in one function: they call AWS under its name, and reach the cluster by EKS's token, with
// only lifeboat's rights.
func (s *Site) Handlers(stage topology.Stage) (*app.App, error) {
	return s.handlers(stage, &mortalWriter{})
}

// SweepAndStep is the caller of a sweep that takes the replacements' step itself, with drain's rights too.
const SweepAndStep = "sweep+drain"

// Sweep runs one that takes the step itself, so that its effects are there when it returns.
func (s *Site) Sweep(ctx context.Context) error {
	handlers, err := s.Handlers(topology.Stage{Function: SweepAndStep})
	if err != nil {
		return err
	}
	return handlers.Sweep(ctx)
}

// A mortalWriter drops what an invocation writes after it has been killed, which a real one could not.
type mortalWriter struct {
	io.Writer
	invocation atomic.Pointer[context.Context]
}

func (w *mortalWriter) Write(line []byte) (int, error) {
	if alive := w.invocation.Load(); alive != nil && (*alive).Err() != nil {
		return 0, (*alive).Err()
	}
	return w.Writer.Write(line)
}

func (s *Site) handlers(stage topology.Stage, logGroup *mortalWriter) (*app.App, error) {
	account := s.Cloud.ConfigAs(s.prefix + stage.Function)
	if s.awsEndpoint != "" {
		account.BaseEndpoint = &s.awsEndpoint
	}
	options := app.Options{
		ConfigFile: s.ConfigFile(), AWS: account, Log: s.log, Metrics: s.Metrics,
		EventsQueueURL: s.Events.URL, DrainQueueURL: s.Jobs.URL, NormalQueueURL: s.NormalJobs.URL,
		LaunchQueueURL: s.Launches.URL, RecordsQueueURL: s.Records.URL, WebhookSecretARN: WebhookSecret,
	}
	if stage.Function == SweepAndStep {
		options.DrainQueueURL, options.NormalQueueURL = s.NormalJobs.URL, ""
	}
	if s.KeepsLogs {
		logGroup.Writer = s.Cloud.LogGroup(strings.TrimSuffix(stage.Function, "+drain"))
		options.Log = slog.New(slog.NewMultiHandler(s.log.Handler(), slog.NewJSONHandler(logGroup, nil)))
	}
	if s.Webhook != nil {
		options.WebhookURL = s.Webhook.URL + "/"
	}
	return app.New(options)
}

// StartFunctions feeds the handlers from the queues, until the site is closed. It starts no sweep.
func (s *Site) StartFunctions(ctx context.Context) error {
	// A mistake in the settings shows now, and not at the first cold start.
	if _, err := s.Handlers(topology.Dispatch()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	s.stop = append(s.stop, cancel)
	for _, p := range []*poller{
		{queue: s.Events.URL, stage: topology.Dispatch(), handler: (*app.App).Dispatch},
		{queue: s.Jobs.URL, stage: topology.UrgentDrain(), handler: (*app.App).Drain},
		{queue: s.NormalJobs.URL, stage: topology.NormalDrain(), handler: (*app.App).Drain},
		{queue: s.Launches.URL, stage: topology.Launch(), handler: (*app.App).Launch},
	} {
		// Lambda polls with the function's role.
		p.site, p.sqs = s, sqs.NewFromConfig(s.Cloud.ConfigAs(s.prefix+p.stage.Function))
		s.background.Go(func() { p.run(ctx) })
	}
	return nil
}

// StartSweeps runs one sweep after another, until the site is closed. From then on a request to replace an instance
// is heard of at once.
func (s *Site) StartSweeps(ctx context.Context) error {
	s.Cloud.AnnounceTags()
	return s.startSweeps(ctx, topology.Sweep())
}

// StartOnlySweeps is StartSweeps where nothing else advances a replacement.
func (s *Site) StartOnlySweeps(ctx context.Context) error {
	return s.startSweeps(ctx, topology.Stage{Function: SweepAndStep})
}

func (s *Site) startSweeps(ctx context.Context, stage topology.Stage) error {
	handlers, err := s.Handlers(stage)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	s.stop = append(s.stop, cancel)
	s.background.Go(func() {
		for ctx.Err() == nil {
			s.sweeping.RLock()
			alive, done := s.invocations.begin(ctx)
			// It logs its errors, and Lambda does nothing about them.
			_ = handlers.Sweep(alive)
			s.sweeping.RUnlock()
			if killed := done(); !killed {
				Sleep(ctx, s.sweepRest)
			}
		}
	})
	return nil
}

// HoldSweeps waits for the one that runs, and lets none begin until the context ends.
func (s *Site) HoldSweeps(ctx context.Context) {
	s.sweeping.Lock()
	context.AfterFunc(ctx, s.sweeping.Unlock)
}

// Crash ends every running invocation, so that it can make no further call.
func (s *Site) Crash() { s.invocations.kill() }

// Kill is a Crash after which the messages come again at once, and the locks have lapsed, as they would have by then.
// No time has passed, so the messages get no nearer to being dead letters.
func (s *Site) Kill() {
	s.Crash()
	s.lapseLocks()
	for _, queue := range s.Queues() {
		s.Cloud.Forgive(queue.URL)
	}
}

// lapseLocks costs a minute's wait if it fails, and no more.
func (s *Site) lapseLocks() {
	const lock = "lifeboat/admitting"
	ctx, nodes := context.Background(), s.Client.CoreV1().Nodes()
	due, err := nodes.List(ctx, metav1.ListOptions{LabelSelector: siteLabel + "=" + s.Name + ",lifeboat/due"})
	if err != nil {
		return
	}
	for _, node := range due.Items {
		if metav1.HasAnnotation(node.ObjectMeta, lock) {
			patch := []byte(`{"metadata": {"annotations": {"` + lock + `": null}}}`)
			_, _ = nodes.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
	}
}

// invocations are those that are running.
type invocations struct {
	mu      sync.Mutex
	running map[context.Context]context.CancelFunc
	killed  []string
}

// Killed counts the invocations that crashes have ended, by the name of their stage.
func (s *Site) Killed() map[string]int {
	s.invocations.mu.Lock()
	defer s.invocations.mu.Unlock()
	counts := map[string]int{}
	for _, stage := range s.invocations.killed {
		counts[stage]++
	}
	return counts
}

func (i *invocations) countKill(stage string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.killed = append(i.killed, stage)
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

// Sleep reports whether it ran its course.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
