// Package drain runs the drains that an operator starts. Their machines stay, so there is no deadline.
package drain

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/room"
)

const requestsAtOnce = 64

// An Observer is told how things stand, from several goroutines.
type Observer interface {
	Update(Node)
	Note(string)
}

// A Command is one run of drain or undo.
type Command struct {
	Client *kube.Client
	Policy evacuate.Policy
	// Workers bounds the nodes that are drained at a time. Zero means all.
	Workers  int
	Observer Observer
	// BeforeStart, if set, is shown the pods that a drain is about to move. Its error keeps the drain from starting.
	BeforeStart func([]*corev1.Pod) error
}

// DryRun says what Drain would do. It fails where that would refuse to start.
func (c Command) DryRun(ctx context.Context, targets Targets) (Report, error) {
	tasks, plan, err := c.plan(ctx, targets, evacuate.New(c.Client))
	if err != nil {
		return Report{}, err
	}
	report := reportOf(tasks)
	report.DryRun, report.Dips = true, append([]evacuate.Dip{}, plan.Dips...)
	move := c.moveOf(tasks, plan)
	// No replacement is being started, so even the youngest pod counts.
	move.Began = time.Now().Add(time.Hour)
	forecast, err := room.Compare(ctx, c.Client, move)
	if err == nil {
		report.Room = roomOf(forecast)
	}
	return report, errors.Join(refusal(plan), err)
}

// Drain cordons all the nodes, then empties them. When ctx ends it settles every released pod, and says what is left.
func (c Command) Drain(ctx context.Context, targets Targets) (Report, error) {
	if err := c.checkRights(ctx); err != nil {
		return Report{}, err
	}
	evacuator := evacuate.New(c.Client)
	// Settling needs the watches after ctx has ended.
	defer evacuator.Follow(context.WithoutCancel(ctx))()
	tasks, plan, err := c.plan(ctx, targets, evacuator)
	if err != nil {
		return Report{}, err
	}
	if err = refusal(plan); err == nil && c.BeforeStart != nil {
		err = c.BeforeStart(moving(plan))
	}
	if err != nil {
		return reportOf(tasks), err
	}
	if err = c.cordon(ctx, tasks); err == nil {
		evacuator.Expect(namesOf(tasks[:min(len(tasks), c.workers(tasks))])...)
		stop := c.warnOfRoom(ctx, c.moveOf(tasks, plan))
		c.empty(ctx, tasks)
		stop()
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
		c.Observer.Note("Stopping: " + err.Error() + ". Settling the released pods. After a second Ctrl-C, `lifeboat undo` does that.")
	}
	ctx = context.WithoutCancel(ctx)
	evacuate.SideBySide(tasks, len(tasks), func(t *task) { t.finish(ctx) })
	report := reportOf(tasks)
	if shortfall := report.shortfall(); shortfall != nil {
		return report, errors.Join(err, shortfall)
	}
	return report, nil
}

func (c Command) plan(ctx context.Context, targets Targets, evacuator *evacuate.Evacuator) ([]*task, evacuate.Plan, error) {
	tasks, err := c.tasks(ctx, targets, evacuator)
	if err != nil {
		return nil, evacuate.Plan{}, err
	}
	if len(tasks) == 0 {
		return nil, evacuate.Plan{}, fmt.Errorf("no node matches the selector %q", targets.Selector)
	}
	byName, orders := map[string]*task{}, make([]evacuate.Order, len(tasks))
	for i, t := range tasks {
		byName[t.node.Name], orders[i] = t, t.order
	}
	plan, err := evacuator.Plan(ctx, orders)
	for _, pod := range plan.Pods {
		byName[pod.Node].ledger.plan(pod)
	}
	return tasks, plan, err
}

func namesOf(tasks []*task) (names []string) {
	for _, t := range tasks {
		names = append(names, t.node.Name)
	}
	return names
}

func moving(plan evacuate.Plan) (pods []*corev1.Pod) {
	for _, pod := range plan.Pods {
		if pod.Action != evacuate.Leave {
			pods = append(pods, pod.Object)
		}
	}
	return pods
}

func refusal(plan evacuate.Plan) error {
	var refused []string
	for _, pod := range plan.Pods {
		if pod.Action == evacuate.Refuse {
			refused = append(refused, fmt.Sprintf("\n  %s on %s: %s", pod.Pod, pod.Node, pod.Reason))
		}
	}
	if len(refused) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was changed, because these pods may not be moved:%s", strings.Join(refused, ""))
}

// cordon closes every node before any pod moves, so that no replacement lands on one that goes next.
func (c Command) cordon(ctx context.Context, tasks []*task) error {
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for i, t := range tasks {
		stage := evacuate.Waiting
		if i < c.workers(tasks) {
			stage = evacuate.Draining
		}
		group.Go(func() error {
			if err := t.cordon(ctx, stage); err != nil {
				return err
			}
			t.order.Cordoned = time.Now()
			t.show(Waiting)
			return nil
		})
	}
	return group.Wait()
}

// empty goes round again for nodes that got a pod after their own drain had ended.
func (c Command) empty(ctx context.Context, tasks []*task) {
	defer renewIdle(ctx, tasks)()
	for round := tasks; len(round) > 0; {
		evacuate.SideBySide(round, c.workers(tasks), func(t *task) { t.drain(ctx) })
		if len(tasks) == 1 {
			return
		}
		evacuate.SideBySide(tasks, requestsAtOnce, func(t *task) { t.lookForNewcomers(ctx) })
		round = nil
		for _, t := range tasks {
			if t.state == Waiting && ctx.Err() == nil {
				round = append(round, t)
			}
		}
	}
}

func (c Command) workers(tasks []*task) int {
	if c.Workers == 0 {
		return len(tasks)
	}
	return c.Workers
}

func reportOf(tasks []*task) Report {
	report := Report{Nodes: make([]Node, len(tasks))}
	for i, t := range tasks {
		report.Nodes[i] = t.report()
	}
	return report
}

func (r Report) shortfall() error {
	incomplete, released := 0, 0
	for _, node := range r.Nodes {
		if node.State == Incomplete {
			incomplete++
		}
		released += node.Count(Has(Released))
	}
	switch {
	case released > 0:
		return fmt.Errorf("not finished on %d of %d nodes, and %d of their pods could not be settled: mend the cause, then run `lifeboat undo --all`", incomplete, len(r.Nodes), released)
	case incomplete > 0:
		return fmt.Errorf("not finished on %d of %d nodes: run this again, or `lifeboat undo NODE...` to reopen them", incomplete, len(r.Nodes))
	}
	return nil
}
