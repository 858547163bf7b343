package drain

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// A task is one node during one command.
type task struct {
	*drain.Drain
	observer Observer
	// busy is held by a worker, or for a renewal.
	busy sync.Mutex

	state  State
	ledger ledger
	err    error
	// ended is when its last pass was made. record is nil until the command ends.
	ended  time.Time
	record *history.Record
	// isSuperseded is whether another machine has taken the node's name.
	isSuperseded bool
}

func (c Command) tasks(ctx context.Context, targets Targets, batch *drain.Batch) ([]*task, error) {
	nodes, err := c.find(ctx, targets)
	tasks, entry := make([]*task, len(nodes)), terms.Entry{Cause: terms.Manual, Consent: c.Consent}
	if c.Policy.PodSelector != nil {
		entry.PodSelector = c.Policy.PodSelector.String()
	}
	for i, node := range nodes {
		t := &task{observer: c.Observer, state: Untouched, ledger: ledger{}}
		j := job.New("", "", entry, time.Now())
		j.Node, j.SawStart = node.Name, true
		tasks[i], t.Drain = t, batch.Add(drain.Task{
			Job: &j, Policy: c.Policy, Renewal: renewalFor(len(nodes)), Log: slog.New(slog.DiscardHandler),
		}, node)
	}
	return tasks, err
}

func (t *task) report() Node {
	node := Node{Name: t.Job.Node, State: t.state, Pods: t.ledger.pods(), Record: t.record}
	if t.err != nil {
		node.Error = t.err.Error()
	}
	return node
}

func (t *task) show(state State) {
	t.state = state
	t.observer.Update(t.report())
}

// drain returns when no pod is left that it can move, or when ctx ends.
func (t *task) drain(ctx context.Context) {
	if ctx.Err() != nil {
		t.Leave()
		return
	}
	t.busy.Lock()
	defer t.busy.Unlock()
	t.state, t.Job.Began = Draining, time.Now()
	t.Record(ctx, kube.DrainStarted, "lifeboat drain is moving its pods, replacements first")
	for pass := range t.Passes(ctx) {
		t.note(ctx, pass)
	}
	if ctx.Err() != nil {
		return
	}
	t.ended = time.Now()
	if t.LookLast(ctx); t.report().Count(Pod.IsLeft) == 0 {
		t.show(Drained)
	} else {
		t.show(Incomplete)
	}
	// Pods that stay here, or land here, must not hold up those of other nodes. Failing this, the lease runs out.
	_ = t.Cordon(ctx, mark.Waiting)
}

func (t *task) note(ctx context.Context, pass drain.Pass) {
	pods := slices.Concat(pass.Pods, pass.Daemons)
	if ctx.Err() != nil {
		// The pass was cut short, so only its successes are news.
		t.ledger.recordStops(pods)
		return
	}
	t.err, t.isSuperseded = pass.Err, t.isSuperseded || pass.NoNode
	if t.err == nil {
		t.ledger.record(pods)
	}
	t.show(t.state)
}

// lookForNewcomers sets a node back to Waiting if it has a pod that no pass has seen.
func (t *task) lookForNewcomers(ctx context.Context, cache *snapshot.Cache) {
	t.busy.Lock()
	defer t.busy.Unlock()
	pods, err := cache.Pods(ctx, t.Job.Node)
	hasNewcomer := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		_, seen := t.ledger[pod.UID]
		return !seen && !t.Policy.Ignores(pod)
	})
	if ctx.Err() == nil && !t.isSuperseded && (hasNewcomer || err != nil) {
		t.show(Waiting)
	}
}

// finish leaves nothing behind but the cordon.
func (t *task) finish(ctx context.Context) {
	state, event := Drained, kube.Drained
	if t.state != Drained {
		state, event = Incomplete, kube.DrainIncomplete
		t.undo(ctx)
		t.ended = time.Now()
		t.LookLast(ctx)
	} else {
		t.LookAtDips(ctx)
	}
	if !t.end(ctx, mark.KeepCordonOnly) {
		state = Incomplete
	} else if mark.IsAbandoned(t.Node, time.Now()) {
		const format = "Another drain has released a pod on %s. If that one no longer runs, `lifeboat undo %[1]s` settles it."
		t.observer.Note(fmt.Sprintf(format, t.Job.Node))
	}
	left := t.report().Count(Pod.IsLeft)
	t.Record(ctx, event, fmt.Sprintf("lifeboat drain has ended, and the node stays cordoned. Pods left: %d", left))
	outcome, reason := history.Drained, string(drain.Empty)
	if state != Drained {
		outcome, reason = history.Incomplete, fmt.Sprint("the command has ended with pods left: ", left)
	}
	t.record = new(t.Account(terms.Manual, outcome, reason, t.ended))
	t.show(state)
}
