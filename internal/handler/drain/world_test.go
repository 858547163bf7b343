package drain

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/metrics"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/test/handlertest"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// A world has one node to drain and one to spare, and both lanes' functions, on a fake clock.
// Its queues have no message groups, so any two jobs may run at once.
type world struct {
	*handlertest.World
	t              *testing.T
	instance, node string
	normal         queue.Memory[job.Job]
	running        sync.WaitGroup
	busy           atomic.Int32
	log, measured  lines
	// alive ends with the invocations that run.
	alive context.Context
	kill  context.CancelFunc
}

// lines are JSON objects, from several goroutines.
type lines struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *lines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *lines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func inWorld(t *testing.T, play func(*world)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := &world{World: handlertest.New(t), t: t}
		w.alive, w.kill = context.WithCancel(t.Context())
		w.instance = w.Launch(handlertest.Workers)
		w.node = cloud.Hostname(w.instance)
		w.Launch(handlertest.Workers)
		t.Cleanup(func() {
			if w.running.Wait(); t.Failed() {
				t.Log(w.log.String())
			}
		})
		play(w)
	})
}

// deployWaiting adds a pod that asks to wait, and so stays until its forced time.
func (w *world) deployWaiting(name string) {
	w.Cluster.Deploy(name, []string{w.node}, func(spec *appsv1.DeploymentSpec) {
		spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		spec.Template.Annotations = map[string]string{"lifeboat/wait": "true"}
	})
}

func (w *world) lanes() queue.Lanes { return queue.Lanes{Urgent: w.Jobs, Normal: &w.normal} }

func (w *world) queue(e terms.Entry, hook *job.Hook) {
	j := job.New(w.instance, "prod", e, time.Now())
	j.Group, j.Node, j.Hook = handlertest.Workers, w.node, hook
	for _, err := range w.lanes().Send(w.t.Context(), []job.Job{j}) {
		w.t.Error(err)
	}
}

// hook queues a job as dispatch would, or as sweep would if the instance already waits.
func (w *world) hook(drainTimeout time.Duration) {
	if len(w.Cloud.Instance(w.instance).Actions) == 0 {
		w.Cloud.ScaleIn(w.instance)
	}
	w.queue(terms.Entry{Cause: terms.Terminate, Notice: terms.HookNotice(time.Now(), drainTimeout, time.Hour)}, &job.Hook{
		Group: handlertest.Workers, Name: topology.TerminateHook, TimeoutSeconds: int(handlertest.HeartbeatTimeout.Seconds()),
	})
}

func (w *world) spot() {
	notice := terms.Notice{At: time.Now(), Deadline: w.Cloud.Interrupt(w.instance, 2*time.Minute)}
	w.queue(terms.Entry{Cause: terms.Spot, Notice: notice}, nil)
}

func (w *world) described() fleet.Instance {
	instances, err := w.Fleet.Instances(w.t.Context(), []string{w.instance})
	w.Must(err)
	return instances[w.instance]
}

// plan tags the instance as draining, unless it is, and queues a job as sweep would.
func (w *world) plan(due roll.Due) {
	record := w.described().Record
	if !record.IsDraining() {
		due.Since = time.Now()
		record = roll.Record{Due: due}.At(roll.Draining, time.Now())
	}
	w.Must(w.Fleet.Record(w.t.Context(), []fleet.Instance{w.described()}, func(roll.Record) roll.Record { return record }))
	w.queue(record.Entry(w.Config.DrainTimeoutOf("prod", handlertest.Workers), time.Now()), nil)
}

func (w *world) cancel() { w.Must(w.Fleet.Cancel(w.t.Context(), []string{w.instance})) }

// tick starts an invocation for each lane that has a job, and lets a second pass. It reports whether any runs.
func (w *world) tick() (isBusy bool) {
	for name, lane := range map[string]*queue.Memory[job.Job]{"urgent": w.Jobs, "normal": &w.normal} {
		if batch := lane.Receive(); len(batch.Records) > 0 {
			batch.Records[0].EventSourceARN = cloud.QueueARN(name)
			w.busy.Add(1)
			w.running.Go(func() { defer w.busy.Add(-1); w.invoke(batch) })
		}
	}
	isBusy = w.busy.Load() > 0
	time.Sleep(time.Second)
	synctest.Wait()
	return isBusy
}

func (w *world) invoke(batch events.SQSEvent) {
	h := Handler{
		Config: w.Config, Fleet: w.Fleet, Clusters: w.Clusters, Jobs: w.lanes(), NormalQueue: "normal",
		Metrics: metrics.New(&w.measured, topology.Unnamed), Log: slog.New(slog.NewJSONHandler(&w.log, nil)),
	}
	if failed := h.Handle(w.alive, batch).BatchItemFailures; len(failed) > 0 && w.alive.Err() == nil {
		w.t.Errorf("%v have failed", failed)
	}
}

// loseJobs ends the invocations at once, and drops what they have queued.
func (w *world) loseJobs() {
	w.kill()
	w.running.Wait()
	w.Jobs.Receive()
	w.normal.Receive()
	w.alive, w.kill = context.WithCancel(w.t.Context())
}

func (w *world) runFor(d time.Duration) {
	for range d / time.Second {
		w.tick()
	}
}

func (w *world) finish() {
	for began := time.Now(); w.tick(); {
		if time.Since(began) > time.Hour {
			w.t.Fatal("the jobs do not end")
		}
	}
}

func (w *world) terms() terms.Terms { return mark.TermsOf(w.Node(w.instance), time.Now()) }

// serves is whether the node has a pod of the Deployment that has not been told to stop.
func (w *world) serves(name string) bool {
	return len(w.Cluster.Pods(func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName == w.node && pod.Labels["app"] == name && pod.DeletionTimestamp == nil
	})) > 0
}

// record is the drain's one, as `lifeboat history` shows it.
func (w *world) record() history.Record {
	w.t.Helper()
	var logged []history.Record
	for text := range strings.Lines(w.log.String()) {
		var line struct{ Record *history.Record }
		if w.Must(json.Unmarshal([]byte(text), &line)); line.Record != nil {
			logged = append(logged, *line.Record)
		}
	}
	records := history.Merge(logged)
	// A roll that was called off before the next cause came is a drain of its own.
	if len(records) > 1 && records[0].Reason == "it was called off" {
		records = records[1:]
	}
	if len(records) != 1 {
		w.t.Fatalf("got %d records: %+v", len(records), records)
	}
	return records[0]
}

func (w *world) total(metric topology.Metric) (total float64) {
	for text := range strings.Lines(w.measured.String()) {
		var line map[topology.Metric]json.RawMessage
		w.Must(json.Unmarshal([]byte(text), &line))
		value, _ := strconv.ParseFloat(string(line[metric]), 64)
		total += value
	}
	return total
}
