// Package drain runs the drains that an operator starts. Their machines stay, so there is no deadline.
package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

const requestsAtOnce = 64

// An Observer is told how things stand, from several goroutines.
type Observer interface {
	Update(Node)
	Note(string)
}

// A Command is one run of drain or undo.
type Command struct {
	Client  *kube.Client
	Policy  plan.Policy
	Consent terms.Consent
	// Workers bounds the nodes that are drained at a time. Zero means all.
	Workers  int
	Observer Observer
	// BeforeStart, if set, is shown the pods that a drain is about to move. Its error keeps the drain from starting.
	BeforeStart func([]*corev1.Pod) error
}

// DryRun says what Drain would do. It fails where that would refuse to start.
func (c Command) DryRun(ctx context.Context, targets Targets) (Report, error) {
	batch := c.newBatch(ctx)
	defer batch.Close()
	tasks, orders, err := c.orders(ctx, targets, batch)
	if err != nil {
		return Report{}, err
	}
	forecast, err := drain.Forecast(ctx, snapshot.Once(ctx, c.Client), orders, time.Now())
	if err != nil {
		return Report{}, err
	}
	enter(tasks, forecast.Pods)
	report := reportOf(tasks)
	report.DryRun, report.Dips = true, append([]plan.Dip{}, forecast.Dips...)
	report.Room, report.Unread = roomOf(forecast.Room), forecast.Unread
	return report, refusal(forecast.Pods)
}

// Drain cordons all the nodes, then empties them. When ctx ends it undoes the surges under way, and says what is left.
func (c Command) Drain(ctx context.Context, targets Targets) (Report, error) {
	if err := c.checkRights(ctx); err != nil {
		return Report{}, err
	}
	batch := c.newBatch(ctx)
	defer batch.Close()
	cache, _ := batch.Cache(ctx)
	tasks, pods, err := c.outline(ctx, targets, batch, cache)
	if err != nil {
		return Report{}, err
	}
	if err = refusal(pods); err == nil && c.BeforeStart != nil {
		err = c.BeforeStart(moving(pods))
	}
	if err != nil {
		return reportOf(tasks), err
	}

	if err = c.cordon(ctx, tasks, cache); err == nil {
		c.empty(ctx, tasks, cache, moveOf(tasks, pods))
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
		c.Observer.Note("Stopping: " + err.Error() +
			". Settling the released pods. After a second Ctrl-C, `lifeboat undo` does that.")
	}
	ctx = context.WithoutCancel(ctx)
	parallel.Each(tasks, parallel.Unlimited, func(t *task) { t.finish(ctx) })
	return conclude(tasks, err)
}

// newBatch keeps its watches after ctx has ended, since undoing needs them. It cannot fail to connect.
func (c Command) newBatch(ctx context.Context) *drain.Batch {
	connect := func(context.Context) (*kube.Client, error) { return c.Client, nil }
	return drain.NewBatch(context.WithoutCancel(ctx), connect, clock.RealClock{}, c.Workers)
}

func (c Command) orders(ctx context.Context, targets Targets, batch *drain.Batch) ([]*task, []plan.Order, error) {
	tasks, err := c.tasks(ctx, targets, batch)
	if err == nil && len(tasks) == 0 {
		err = fmt.Errorf("no node matches the selector %q", targets.Selector)
	}
	if err != nil {
		return nil, nil, err
	}
	orders := make([]plan.Order, len(tasks))
	for i, t := range tasks {
		orders[i] = plan.Order{Policy: c.Policy, Terms: t.Terms(), Node: t.Job.Node}
	}
	return tasks, orders, nil
}

// outline looks no further ahead than each pod's kind and annotations.
func (c Command) outline(
	ctx context.Context, targets Targets, batch *drain.Batch, cache *snapshot.Cache,
) (_ []*task, pods []plan.Planned, _ error) {
	tasks, orders, err := c.orders(ctx, targets, batch)
	if err != nil {
		return nil, nil, err
	}
	steps, err := drain.Outline(ctx, cache, orders, time.Now())
	for _, step := range steps {
		pods = append(pods, plan.Planned{Step: step, Decision: step.Decision()})
	}
	enter(tasks, pods)
	return tasks, pods, err
}

// enter writes each pod's decision into its node's ledger.
func enter(tasks []*task, pods []plan.Planned) {
	byName := map[string]*task{}
	for _, t := range tasks {
		byName[t.Job.Node] = t
	}
	for _, planned := range pods {
		byName[planned.Pod.Spec.NodeName].ledger.plan(planned)
	}
}

func moving(all []plan.Planned) (pods []*corev1.Pod) {
	for _, planned := range all {
		if planned.Decision.Action != plan.ToLeave {
			pods = append(pods, planned.Pod)
		}
	}
	return pods
}

func refusal(pods []plan.Planned) error {
	var refused strings.Builder
	for _, planned := range pods {
		if pod := planned.Pod; planned.Decision.Action == plan.ToRefuse {
			fmt.Fprintf(&refused, "\n  %s on %s: %s", plan.Name(pod), pod.Spec.NodeName, planned.Decision.Reason)
		}
	}
	if refused.Len() == 0 {
		return nil
	}
	return fmt.Errorf("nothing was changed, because these pods may not be moved:%s", &refused)
}

// cordon closes every node before any pod moves, so that no replacement lands on one that goes next.
func (c Command) cordon(ctx context.Context, tasks []*task, cache *snapshot.Cache) error {
	_, err := parallel.Map(tasks, requestsAtOnce, func(t *task) (*task, error) {
		stage := mark.Draining
		if c.Workers > 0 && slices.Index(tasks, t) >= c.Workers {
			stage = mark.Waiting
		}
		err := t.Cordon(ctx, stage)
		if err == nil {
			t.show(Waiting)
		}
		return t, err
	})
	// A watch may show only some of the cordons, and pods would then go out of turn. If this fails, a pass lists them.
	_, _ = cache.LeavingSince(ctx, time.Now())
	return err
}

// empty goes round again for nodes that got a pod after their own drain had ended.
func (c Command) empty(ctx context.Context, tasks []*task, cache *snapshot.Cache, move snapshot.Move) {
	var beside parallel.Background
	defer beside.Wait()
	meanwhile, stop := context.WithCancel(ctx)
	defer stop()
	beside.Go(func() { c.warnOfRoom(meanwhile, move) })
	beside.Go(func() { renewIdle(meanwhile, tasks) })

	for round := tasks; len(round) > 0 && ctx.Err() == nil; {
		parallel.Each(round, c.Workers, func(t *task) { t.drain(ctx) })
		if len(tasks) == 1 {
			return
		}
		parallel.Each(tasks, requestsAtOnce, func(t *task) { t.lookForNewcomers(ctx, cache) })
		round = slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return t.state != Waiting })
	}
}

func reportOf(tasks []*task) Report {
	report := Report{Nodes: make([]Node, len(tasks))}
	for i, t := range tasks {
		report.Nodes[i] = t.report()
	}
	return report
}

// conclude fails only if a node is incomplete, and then names what interrupted the command, if anything did.
func conclude(tasks []*task, interruption error) (Report, error) {
	report := reportOf(tasks)
	incomplete, released := 0, 0
	for _, node := range report.Nodes {
		if node.State == Incomplete {
			incomplete++
		}
		released += node.Count(Has(Released))
	}
	var shortfall error
	switch {
	case released > 0:
		shortfall = fmt.Errorf("not finished on %d of %d nodes, and %d of their pods could not be settled: "+
			"mend the cause, then run `lifeboat undo --all`", incomplete, len(tasks), released)
	case incomplete > 0:
		shortfall = fmt.Errorf("not finished on %d of %d nodes: run this again, or `lifeboat undo NODE...` to reopen them",
			incomplete, len(tasks))
	default:
		return report, nil
	}
	return report, errors.Join(interruption, shortfall)
}
