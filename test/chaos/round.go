package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/test/lab"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
	"github.com/lifeboat-k8s/lifeboat/test/lab/witness"
	"github.com/lifeboat-k8s/lifeboat/test/workloads"
)

const (
	// sweepRest stands for the minute between sweeps. With much less, they would hide what drains lose.
	sweepRest = 10 * time.Second
	// patience is how long past the drain timeout a round may take before its nodes count as stuck.
	patience = stormLength + 90*time.Second
)

// A Result is how a round went.
type Result struct {
	// Broken is empty if every promise was kept.
	Broken []string
	Struck map[Fault]int
	// Killed counts the invocations that a kill has ended, by the name of their stage.
	Killed map[string]int
	// Moved counts the pods that were stopped, and DeadLetters the messages that were given up on.
	Moved, DeadLetters int
	// Accesses are the functions' calls to AWS.
	Accesses []cloud.Access
	Records  witness.Tally
	Took     time.Duration
}

type round struct {
	*lab.Site
	plan  Plan
	storm *storm

	leaving   []*departure
	generated []workloads.Workload
	// stranger is not lifeboat's, and healthy is not leaving.
	stranger, healthy string
	// guest is empty unless the plan has the webhook.
	guest string
	// lapses are by workload.
	lapses map[string]lab.Lapse
	began  time.Time

	mu     sync.Mutex
	roll   rolling
	broken []string
}

// Run plays a plan on a new site. Its error is the lab's own, and no finding.
func Run(ctx context.Context, plane *lab.ControlPlane, plan Plan, log io.Writer) (_ Result, err error) {
	r := &round{plan: plan, storm: newStorm(plan)}
	settings := lab.Settings{Cluster: "maxSurge: 100%", SweepRest: sweepRest, OtherGroups: plan.rolledSettings()}
	settings.Cluster += fmt.Sprint(", webhook: ", plan.Webhook)
	settings.DrainTimeout, settings.HeartbeatTimeout = plan.timeouts()
	r.Site, err = plane.NewSite(ctx, plan.Name, settings, slog.New(panicky{slog.NewTextHandler(log, nil), r}))
	if err != nil {
		return Result{}, err
	}
	r.KeepsLogs = true
	n, err := interpose(ctx, r.Site, r.storm)
	defer func() {
		r.Close()
		err = errors.Join(err, n.close(), r.Remove(context.WithoutCancel(ctx)))
	}()
	if err != nil {
		return Result{}, err
	}
	if err := r.furnish(ctx); err != nil {
		return Result{}, err
	}
	if err := errors.Join(r.furnishRoll(ctx), r.Expose(ctx, r.Name), r.forge(ctx)); err != nil {
		return Result{}, err
	}
	watching, err := r.Watch(ctx)
	if err != nil {
		return Result{}, err
	}
	if err := r.play(ctx, n); err != nil {
		return Result{}, err
	}
	took := time.Since(r.began)
	if err := r.settle(ctx); err != nil {
		return Result{}, err
	}
	report, err := watching.Report(ctx)
	if err != nil {
		return Result{}, err
	}
	r.lapses = r.guestLapses(report)
	accesses := r.Cloud.Accesses()
	tally, err := r.judgeRecords(ctx, report)
	err = errors.Join(err, r.judge(ctx, report))
	result := Result{
		Broken: r.findings(), Struck: r.storm.counts(), Moved: len(report.Stops), Accesses: accesses, Took: took,
		Killed: r.Killed(), Records: tally,
	}
	for _, twist := range plan.Roll.Twists {
		result.Struck[twist]++
	}
	if plan.Webhook {
		r.countGuest(report, result.Struck)
	}
	for _, queue := range r.Queues() {
		result.DeadLetters += len(r.Cloud.Queue(queue.DeadLetters).Bodies)
	}
	return result, err
}

// play ends when the machines are gone or given back, or should long have been.
func (r *round) play(ctx context.Context, n *network) error {
	r.Cloud.Meddle(r.storm.strikes)
	r.Twins = func() bool { return r.storm.strikes(Twins) }
	r.Observe(func(call lab.Call) {
		r.expectLimitsKept()
		if r.expectNoOrphan(); r.storm.killsAfter(call) {
			r.Kill()
		}
	})
	r.storm.setRaging(true)
	r.began = time.Now()
	if err := errors.Join(r.StartFunctions(ctx), r.StartSweeps(ctx)); err != nil {
		return err
	}
	stormy, calm := context.WithCancel(ctx)
	var background errgroup.Group
	background.Go(func() error { return r.storm.rage(stormy, r.plan.Seed, spellsOn(r.Site, n)) })
	if r.plan.Webhook {
		background.Go(func() error { r.drainGuest(ctx); return nil })
	}
	var hasPlayedRoll atomic.Bool
	background.Go(func() error { r.playRoll(ctx); hasPlayedRoll.Store(true); return nil })
	dice := rand.New(rand.NewPCG(r.plan.Seed, 2))
	for _, d := range r.leaving {
		delay := time.Duration(dice.Float64() * float64(4*time.Second))
		background.Go(func() error {
			lab.Sleep(ctx, delay)
			r.announce(ctx, d)
			return nil
		})
	}
	var err error
	timeout, _ := r.plan.timeouts()
	for err == nil && (slices.ContainsFunc(r.leaving, r.isUnderWay) || !hasPlayedRoll.Load() || r.isRolling()) &&
		time.Since(r.began) < timeout+patience && lab.Sleep(ctx, time.Second) {
		if err = r.reclaimEmpty(ctx); err == nil && time.Since(r.began) >= r.plan.Hold {
			err = r.relent(ctx)
		}
		if err == nil && time.Since(r.began) >= r.generatedHold() {
			err = r.relentGenerated(ctx)
		}
	}
	calm()
	return errors.Join(err, background.Wait(), ctx.Err())
}

func (r *round) runs(d *departure) bool { return r.Cloud.Instance(d.instance).Terminated.IsZero() }

func (r *round) isUnderWay(d *departure) bool {
	return r.runs(d) && (d.cause != withData || !r.isGivenBack(d))
}

// reclaimEmpty spares a round the rest of the two minutes, once nothing more can happen on a spot machine.
func (r *round) reclaimEmpty(ctx context.Context) error {
	busy := map[string]bool{}
	if err := r.eachPod(ctx, func(pod *corev1.Pod) {
		busy[pod.Spec.NodeName] = busy[pod.Spec.NodeName] || !witness.IsDaemon(pod)
	}); err != nil {
		return err
	}
	for _, d := range r.leaving {
		name := lab.NodeName(d.instance)
		if d.cause == Spot && r.runs(d) && !busy[name] && r.Cloud.Instance(d.instance).Tags["lifeboat:needs-pods"] != "" {
			// The drain tags it after its first pass, by when the scheduler has seen the cordon.
			node, err := r.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err == nil && node.Spec.Unschedulable && time.Since(r.began) > 10*time.Second {
				r.Cloud.Reclaim(d.instance)
			}
		}
	}
	return nil
}

// settle lets the messages that are left do whatever they would, and litter be cleared.
func (r *round) settle(ctx context.Context) error {
	for limit := time.Now().Add(time.Minute); time.Now().Before(limit) && lab.Sleep(ctx, time.Second); {
		waiting := 0
		for _, queue := range r.Queues() {
			waiting += len(r.Cloud.Queue(queue.URL).Bodies)
			r.Cloud.Forgive(queue.URL)
		}
		if litter, err := r.litter(ctx); err != nil || waiting+len(litter) == 0 {
			return err
		}
	}
	return ctx.Err()
}
