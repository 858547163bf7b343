// Package drain is the one loop that empties a node. A lifecycle hook, a spot notice, a roll,
// a held eviction, `lifeboat drain` and `lifeboat undo` differ only in the Order that they give it.
//
// Each pass goes through the phases from the first, and each phase looks before it acts. So resuming is starting.
package drain

import (
	"context"
	"errors"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/deadline"
	"github.com/lifeboat-k8s/lifeboat/internal/gate"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// PassInterval is the longest pause between a node's passes, unless dozens are drained at once.
	PassInterval = 500 * time.Millisecond
	// RetryInterval follows a failure, and the search for a Node, which lists them all.
	RetryInterval = 2 * time.Second
	// Overrun is how long past Until the last pass may go on.
	Overrun = 3 * time.Second
)

// With these BeforePass ends a drain: for good, or for now.
var (
	ErrOver  = errors.New("the drain is over")
	ErrLater = errors.New("the drain goes on in another invocation")
)

// An Order says which node to empty, and on what terms.
type Order struct {
	// Job names the node or its instance. The loop notes its progress there, for another invocation to go on from.
	Job    *job.Job
	Policy plan.Policy
	// Notices say when the machine goes regardless.
	Notices deadline.Notices
	// Marks closes the node. They are made again after Renewal, if that is set, and whenever they have gone.
	Marks   func(mark.Stage) mark.Mark
	Renewal time.Duration
	// Terms are nil for an operator's drain. They go on the node once its critical pods have had their first chance,
	// for which the drains of other batches wait.
	Terms mark.Mark
	// Overruled, if set, tells from the node that another job has taken it over. This one then leaves it alone.
	Overruled func(*corev1.Node) bool
	// Shutdown is nil if the machine keeps running.
	Shutdown *Shutdown
	// Unhealthy is whether EC2 or its group says that the instance is.
	Unhealthy bool
	// Gates are the terms on which a planned replacement may end its machine.
	Gates gate.Terms
	// Until is when to stop for now, or zero.
	Until time.Time
	Log   *slog.Logger

	// BeforePass may change the order. After an error, the pass is left out.
	BeforePass func(context.Context) error
	// AfterPass reports whether the drain is finished. Without it, any outcome or error ends the drain.
	AfterPass func(context.Context, Pass) bool
}

// A Drain is an order that is being carried out.
type Drain struct {
	Order
	// Node is as it was last read or marked. It is nil until it is found.
	Node *corev1.Node

	batch *Batch
	cache *snapshot.Cache
	marks
	planned
	calledOff time.Time
	// These are by the pod's UID.
	attempts   map[types.UID]*attempt
	obstructed map[types.UID]time.Time
	refused    sets.Set[types.UID]
	// letOthersGo says that the node's critical pods have had their first chance.
	letOthersGo func()
}

// A Pass is what one round of the phases found.
type Pass struct {
	Began time.Time
	// Pods leaves out the Daemons, which do not keep a node from being empty.
	Pods, Daemons []Status
	NoNode        bool
	// With either of these the pass has taken no step, and says nothing of the pods.
	Overruled, InLine bool
	Err               error
	// Shortfall is why a workload that a planned drain has moved is not back yet.
	Shortfall string
	// Outcome is empty while the drain has to go on. Stall says why it is Stalled.
	Outcome Outcome
	Stall   string
}

// A phase does what is missing, and reports whether the next may begin. It leaves a failure in the pass.
type phase func(context.Context, *Pass) (done bool)

func (d *Drain) phases() []phase {
	switch {
	case !d.calledOff.IsZero():
		return []phase{d.awaitUndo}
	case d.Policy.OnlyHeld:
		return []phase{d.awaitBurst, d.followNode, d.awaitEvictions, d.awaitTermination}
	case d.Policy.Assisted != nil:
		return []phase{d.awaitEvictions}
	case d.Shutdown == nil:
		return []phase{d.awaitCordon, d.awaitEvictions, d.awaitTermination, d.awaitBindings}
	case d.Job.Planned:
		return []phase{
			d.awaitCordon, d.prepare, d.awaitEvictions, d.awaitConsent, d.deregister, d.awaitTermination,
			d.awaitBindings, d.awaitLoadBalancers, d.awaitVolumes, d.awaitWorkloads, d.awaitDaemonSets,
		}
	}
	return []phase{
		d.awaitCordon, d.awaitEvictions, d.deregister, d.awaitTermination, d.awaitBindings,
		d.awaitLoadBalancers, d.awaitVolumes, d.awaitDaemonSets,
	}
}

// Run makes passes until the drain is finished, or its time is over for now. It returns the last that was whole.
func (d *Drain) Run(ctx context.Context) (last Pass, finished bool) {
	defer d.letOthersGo()
	for {
		var err error
		if d.BeforePass != nil {
			err = d.BeforePass(ctx)
		}
		if errors.Is(err, ErrOver) || errors.Is(err, ErrLater) {
			return last, errors.Is(err, ErrOver)
		}
		if err == nil {
			pass := d.pass(ctx)
			finished = pass.Outcome != "" || pass.Err != nil
			if d.AfterPass != nil {
				finished = d.AfterPass(ctx, pass)
			}
			if ctx.Err() != nil {
				return last, false
			}
			last = pass
		}
		d.letOthersGo()
		slowly := err != nil || last.Err != nil || last.NoNode || last.InLine || last.Outcome != ""
		if finished || !d.rest(ctx, slowly) {
			return last, finished
		}
	}
}

func (d *Drain) pass(ctx context.Context) Pass {
	ctx, cancel := d.within(ctx, Overrun)
	defer cancel()
	pass := Pass{Began: d.now()}
	done := d.connect(ctx, &pass)
	for _, await := range d.phases() {
		done = done && await(ctx, &pass)
	}
	if !pass.Overruled && !pass.InLine {
		pass.Outcome, pass.Stall = judge(d.Order, pass, done, d.now())
	}
	if d.Job.Planned && (pass.Outcome == Empty || pass.Outcome == NoNode) {
		d.recheck(ctx, &pass)
	}
	return pass
}

// rest waits for the next pass, which a change to the node's pods or their siblings brings forward.
// It reports whether there is time for one.
func (d *Drain) rest(ctx context.Context, slowly bool) bool {
	ctx, cancel := d.within(ctx, 0)
	defer cancel()
	if slowly {
		return Pause(ctx, d.batch.clock, RetryInterval)
	}
	interval := intervalIn(d.cache.Crowd())
	select {
	case <-ctx.Done():
	case <-onNext(d.batch.clock, interval):
	case <-d.cache.Changed(d.Job.Node):
		Pause(ctx, d.batch.clock, min(d.cache.Tick(), interval))
	}
	return ctx.Err() == nil
}

// within ends so long after Until. A pass that hangs holds up BeforePass no longer in one lane than in the other.
func (d *Drain) within(ctx context.Context, overrun time.Duration) (context.Context, context.CancelFunc) {
	if d.Until.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, min(d.Until.Sub(d.now()), topology.ReviewInterval)+overrun)
}

func (d *Drain) now() time.Time { return d.batch.clock.Now() }

func (d *Drain) log() *slog.Logger { return d.Log.With("node", d.Job.Node) }

// Client is nil until the cluster has been located.
func (d *Drain) Client() *kube.Client {
	if d.cache == nil {
		return nil
	}
	return d.cache.Client
}

// LocalVolumes lists those of the node, which a pass has found, with those of the pods that use them.
func (d *Drain) LocalVolumes(ctx context.Context, pods []*corev1.Pod) ([]history.Volume, error) {
	return d.cache.LocalVolumes(ctx, d.Node, pods)
}
