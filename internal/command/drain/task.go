package drain

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
)

// errorPause follows a failed pass.
const errorPause = 2 * time.Second

// A task is one node during one command.
type task struct {
	Command
	evacuator *evacuate.Evacuator
	node      *corev1.Node
	order     evacuate.Order

	// busy is held by a worker, or for a renewal.
	busy     sync.Mutex
	stage    evacuate.Stage
	cordoned time.Time
	renewal  time.Duration
	// unreachable is since when the node has been seen as Ready=Unknown.
	unreachable time.Time
	// superseded is whether another machine has taken the node's name.
	superseded bool

	state  State
	ledger ledger
	err    error
}

func (c Command) tasks(ctx context.Context, targets Targets, evacuator *evacuate.Evacuator) ([]*task, error) {
	nodes, err := c.find(ctx, targets)
	tasks := make([]*task, len(nodes))
	for i, node := range nodes {
		tasks[i] = &task{
			Command: c, evacuator: evacuator, node: node, renewal: renewalFor(len(nodes)), state: Untouched, ledger: ledger{},
			order: evacuate.NewOrder(c.Policy, node.Name, time.Now(), slog.New(slog.DiscardHandler)),
		}
	}
	return tasks, err
}

func (t *task) report() Node {
	node := Node{Name: t.node.Name, State: t.state, Pods: t.ledger.pods()}
	if t.err != nil {
		node.Error = t.err.Error()
	}
	return node
}

func (t *task) show(state State) {
	t.state = state
	t.Observer.Update(t.report())
}

func (t *task) mark(ctx context.Context, mark evacuate.Mark) (err error) {
	if t.node, err = evacuate.Apply(ctx, t.Client, t.node, mark); err == nil {
		t.evacuator.NoteMark(t.node)
	}
	return err
}

// drain returns when no pod is left that it can move, or when ctx ends.
func (t *task) drain(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	t.busy.Lock()
	defer t.busy.Unlock()
	t.order.Began = time.Now()
	t.evacuator.Announce(ctx, t.order, t.node, evacuate.DrainStarted, "lifeboat drain is moving its pods, replacements first")
	finished := t.repeat(ctx, Draining, func(began time.Time, pods []evacuate.Status) bool {
		return !slices.ContainsFunc(pods, evacuate.Status.Holds) && began.Sub(t.order.Cordoned) >= evacuate.BindingWait
	})
	if !finished {
		return
	}
	if t.report().Count(Pod.IsLeft) == 0 {
		t.show(Drained)
	} else {
		t.show(Incomplete)
	}
	// Pods that stay here, or land here, must not hold up those of other nodes. Failing this, the lease runs out.
	_ = t.cordon(ctx, evacuate.Waiting)
}

// repeat makes passes until one is the last, and reports whether it got that far before ctx ended.
func (t *task) repeat(ctx context.Context, state State, isLast func(began time.Time, pods []evacuate.Status) bool) bool {
	for {
		began, interval := time.Now(), evacuate.PassInterval
		pods, err := t.pass(ctx, state)
		if ctx.Err() != nil {
			return false
		}
		t.err = err
		t.show(state)
		if err != nil {
			interval = errorPause
		} else if isLast(began, pods) {
			return true
		}
		if !t.evacuator.Rest(ctx, t.node.Name, interval) {
			return false
		}
	}
}

func (t *task) pass(ctx context.Context, state State) ([]evacuate.Status, error) {
	if state == Draining {
		if err := t.cordon(ctx, evacuate.Draining); err != nil {
			return nil, err
		}
	}
	if t.superseded {
		t.ledger.record(nil)
		return nil, nil
	}
	pods, err := t.evacuator.Pass(ctx, t.order)
	if ctx.Err() != nil {
		// The pass was cut short, so only its successes are news.
		t.ledger.recordStops(pods)
	} else if err == nil {
		t.ledger.record(pods)
	}
	return pods, err
}

// lookForNewcomers sets a node back to Waiting if it has a pod that no pass has seen.
func (t *task) lookForNewcomers(ctx context.Context) {
	t.busy.Lock()
	defer t.busy.Unlock()
	plan, err := t.evacuator.Plan(ctx, []evacuate.Order{t.order})
	hasNewcomer := slices.ContainsFunc(plan.Pods, func(pod evacuate.Planned) bool {
		_, seen := t.ledger[pod.UID]
		return !seen && pod.Action != evacuate.Leave
	})
	if ctx.Err() == nil && !t.superseded && (hasNewcomer || err != nil) {
		t.show(Waiting)
	}
}

// finish leaves nothing behind but the cordon.
func (t *task) finish(ctx context.Context) {
	state, event := Drained, evacuate.Drained
	if t.state != Drained {
		state, event = Incomplete, evacuate.DrainIncomplete
		t.settle(ctx)
	}
	if !t.end(ctx, evacuate.KeepCordonOnly) {
		state = Incomplete
	} else if evacuate.IsAbandoned(t.node, time.Now()) {
		t.Observer.Note(fmt.Sprintf("Another drain has released a pod on %s. If that one no longer runs, `lifeboat undo %[1]s` settles it.", t.node.Name))
	}
	t.evacuator.Announce(ctx, t.order, t.node, event, fmt.Sprintf("lifeboat drain has ended, and the node stays cordoned. Pods left: %d", t.report().Count(Pod.IsLeft)))
	t.show(state)
}
