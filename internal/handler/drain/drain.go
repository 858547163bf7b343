// Package drain handles both queues of drains: it empties each job's node, keeps its
// lifecycle action alive meanwhile, and then lets the machine go, or terminates it.
package drain

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/metrics"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// awsTimeout lets an invocation, the overrun of its last pass, and two calls to AWS fit within the function's timeout.
const awsTimeout = 3 * time.Second

// Handler is the drain function.
type Handler struct {
	Config   config.Config
	Fleet    *fleet.Fleet
	Clusters *kube.Pool
	Jobs     queue.Sender[job.Job]
	// Errands takes the records that sweep has to follow up. It is nil where there is no sweep.
	Errands queue.Sender[history.Errand]
	// NormalQueue is the name of the normal lane's queue. A batch from any other is urgent.
	NormalQueue string
	Metrics     metrics.Recorder
	Log         *slog.Logger

	// sparesScaling is until when, in Unix seconds, this container leaves Auto Scaling's rate limit to heartbeats.
	sparesScaling atomic.Int64
}

// An invocation is what the jobs of one batch share.
type invocation struct {
	*Handler
	lane topology.Stage
	ends time.Time
	// endsEarly is set once a job has to change lanes. The whole batch then ends, since SQS holds it as one.
	endsEarly  atomic.Bool
	review     atomic.Pointer[review]
	sawSilence atomic.Bool
	// errands are being queued.
	errands parallel.Background
	capacity
}

// A task is one job during one invocation. It is safe to repeat, also at the same moment.
type task struct {
	*invocation
	*drain.Drain
	log     *slog.Logger
	metrics metrics.Values
	// heeded is the last review that the job has been held against.
	heeded *review
	// volumesFailedAt is the review after which the node's volumes could not be read.
	volumesFailedAt *review
	// due is the request behind a planned job. It is nil until it has been read since the last review.
	due             *roll.Due
	wait            wait
	heartbeatFailed time.Time
	// actionWasOver is whether something else had ended the lifecycle action.
	actionWasOver bool
	hasTriedTags  bool
	hasTagged     atomic.Bool
	toldOfLine    sync.Once
	isUnfinished  bool
	// plannedCause outlasts due.
	plannedCause roll.Cause
	ending       ending
}

// Handle works on all of a batch's jobs for as long as its lane allows, and queues a successor for each unfinished one.
// A blocked pod or an unreachable cluster is no failure: the job just goes round.
func (h *Handler) Handle(ctx context.Context, event events.SQSEvent) events.SQSEventResponse {
	failures := &queue.Failures{Log: h.Log}
	messages := queue.Read(event, job.Decode, failures)
	in := &invocation{Handler: h, lane: h.laneOf(event)}
	in.ends, in.moves = time.Now().Add(workFor(in.lane, messages)), map[string]*snapshot.Move{}
	defer in.errands.Wait()
	first := in.ask(ctx, messages.Jobs())
	jobs := slices.DeleteFunc(messages.Jobs(), func(j job.Job) bool { return !in.isOurs(j, first) })
	stopReviews := in.keepReviewing(ctx, jobs)
	var detached sets.Set[string]
	in.beside(ctx, func(ctx context.Context) { detached = in.surgeReclaimed(ctx, jobs) })

	batches, tasks := map[string]*drain.Batch{}, make([]*task, len(jobs))
	for i, j := range jobs {
		if batches[j.Cluster] == nil {
			connect := func(ctx context.Context) (*kube.Client, error) { return h.Clusters.Get(ctx, j.Cluster) }
			batches[j.Cluster] = drain.NewBatch(ctx, connect, clock.RealClock{}, parallel.Unlimited)
		}
		if j.Held {
			tasks[i] = in.newHeldTask(j, batches[j.Cluster])
		} else {
			tasks[i] = in.newTask(j, batches[j.Cluster])
		}
	}
	parallel.Each(tasks, parallel.Unlimited, func(t *task) {
		failures.Shield(messages.Messages(t.Job.Subject()), func() {
			defer h.Metrics.Record(t.Job.Cluster, t.metrics)
			_, finished := t.Run(ctx)
			if t.isUnfinished = !finished; finished {
				t.record(ctx)
			}
		})
	})
	stopReviews()
	for _, batch := range batches {
		batch.Close()
	}
	in.background.Wait()

	var successors []job.Job
	for _, t := range tasks {
		if j := *t.Job; t.isUnfinished {
			j.Tagged = j.Tagged || t.hasTagged.Load()
			j.Surged = j.Surged || detached.Has(j.Instance)
			successors = append(successors, j)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	queue.Send(ctx, h.Jobs, successors, messages, failures)
	return failures.Response
}

func (in *invocation) newTask(j job.Job, batch *drain.Batch) *task {
	t := &task{invocation: in, metrics: metrics.Values{}, log: in.Log.With("cluster", j.Cluster, "instance", j.Instance)}
	shutdown := drain.Shutdown{
		DeregistrationDelay: in.Config.DeregistrationDelay, ReadDelay: t.readDeregistrationDelay,
		VolumeDetachTimeout: in.Config.VolumeDetachTimeout, ReadyTimeout: in.Config.ReadyTimeout,
	}
	t.Drain = batch.Add(drain.Order{
		Job: &j, Policy: plan.Regardless(in.Config.SurgeTimeout), Shutdown: &shutdown,
		Marks: t.marks, Terms: t.declare, Overruled: t.isOverruled,
		Until: in.ends, Log: t.log, BeforePass: t.beforePass, AfterPass: t.afterPass,
	}, nil)
	return t
}

func (t *task) beforePass(ctx context.Context) error {
	if !t.heed(t.review.Load()) {
		t.interrupt("its instance is no longer lifeboat's")
		return drain.ErrOver
	}
	t.Job.Tick(time.Now())
	// Another job for the node may be the one that forces the pod, and this one must not then end the machine.
	if j := t.Job; j.Planned && !j.Forced.IsZero() && j.Forced.Before(j.Deadline) && time.Now().After(j.Forced) &&
		!t.IsDead() {
		t.countMiss()
	}
	switch {
	case t.mustChangeLanes():
		return drain.ErrLater
	case time.Now().After(t.Job.Expires):
		t.log.Error("the job has expired", "expires", t.Job.Expires)
		t.complete(ctx)
		if !t.Job.Planned {
			t.countMiss()
			t.ending = ending{history.Incomplete, "its job has expired"}
		}
		return drain.ErrOver
	case t.Job.Planned && t.due == nil:
		_, err := t.readTerms(ctx)
		return t.explain(err)
	case t.Job.Planned:
		return nil
	}
	t.Notices = t.Job.Notices(time.Now())
	return t.heartbeat(ctx)
}

func (t *task) afterPass(ctx context.Context, pass drain.Pass) (finished bool) {
	if pass.Overruled {
		return t.giveWay()
	}
	if pass.InLine {
		t.toldOfLine.Do(func() { t.log.Info("waiting in line", "node", t.Job.Node, "reason", "so many others are draining") })
		return false
	}
	t.countStops(pass.Pods)
	if pass.Err != nil {
		t.log.Warn("could not look at the node", "node", t.Job.Node, "error", pass.Err)
	} else if !pass.NoNode {
		t.recordNeeds(ctx, pass)
		t.warnOfVolumes(ctx, pass)
	}
	if t.Job.Planned && pass.Outcome == "" && ctx.Err() == nil {
		t.tellWait(ctx, pass)
	}
	switch {
	case pass.Outcome == "", ctx.Err() != nil:
		return false
	case t.Job.Planned:
		return t.conclude(ctx, pass)
	case !t.complete(ctx):
		return false
	}
	t.report(ctx, pass)
	return true
}
