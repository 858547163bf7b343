// Package hold makes other drainers surge first. Its admission webhook refuses an eviction until the pod's
// replacement is available. It only records the hold, and wakes the loop of package drain. It needs no AWS.
package hold

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// handOverTimeout is the least time for queuing a node, which must follow its label even if the review is late.
	handOverTimeout = 500 * time.Millisecond

	startingReason = "its replacement is being started"
	pausedReason   = "lifeboat is paused"
)

// A Reviewer answers for one cluster.
type Reviewer struct {
	Connect      func(context.Context) (*kube.Client, error)
	SurgeTimeout time.Duration
	// IsPaused is nil where there is no emergency stop.
	IsPaused func(context.Context) bool
	// Follow has a job move the node's held pods, without waiting for it.
	Follow func(context.Context, job.Job) error
	Count  func(topology.Metric)
	Log    *slog.Logger
}

// An Eviction is all that is believed of a request. The rest is read from the cluster.
type Eviction struct {
	Namespace, Name string
	DryRun          bool
}

// A Verdict allows an eviction, unless Until is set. That is when the hold ends at the latest.
type Verdict struct {
	Until  time.Time
	Reason string
}

// Holds is whether the eviction is refused for now.
func (v Verdict) Holds() bool { return !v.Until.IsZero() }

func allow(reason string) Verdict { return Verdict{Reason: reason} }

// A review is one eviction's.
type review struct {
	*Reviewer
	Eviction
	client *kube.Client
	pod    *corev1.Pod
	node   *corev1.Node
	log    *slog.Logger
}

// Review writes nothing in a dry run. With an error, its verdict allows.
func (r *Reviewer) Review(ctx context.Context, e Eviction) (verdict Verdict, err error) {
	v := &review{Reviewer: r, Eviction: e, log: r.Log.With("pod", e.Namespace+"/"+e.Name)}
	panicked := parallel.Try(func() { verdict, err = v.decide(ctx) })
	switch err = cmp.Or(panicked, err); {
	case err != nil:
		v.log.Warn("allowed an eviction in doubt", "error", err)
		r.Count(topology.WebhookErrors)
		return allow(err.Error()), err
	case !verdict.Holds() && !e.DryRun:
		v.log.Info("allowed an eviction", "reason", verdict.Reason)
		r.Count(topology.EvictionsAllowed)
	}
	return verdict, nil
}

func (v *review) decide(ctx context.Context) (_ Verdict, err error) {
	if v.client, err = v.Connect(ctx); err != nil {
		return Verdict{}, err
	}
	if v.pod, err = v.client.Pod(ctx, v.Namespace, v.Name); err != nil || v.pod == nil {
		return allow("there is no such pod"), err
	}
	v.log = v.log.With("workload", plan.WorkloadName(v.pod))
	if reason := plan.WhyNeverHeld(v.pod); reason != "" || v.pod.Spec.NodeName == "" {
		return allow(cmp.Or(reason, "it has no node")), nil
	}
	v.log = v.log.With("node", v.pod.Spec.NodeName)
	if v.node, err = v.client.Node(ctx, v.pod.Spec.NodeName); apierrors.IsNotFound(err) {
		return allow("its node is gone"), nil
	} else if err != nil {
		return Verdict{}, err
	}
	now := time.Now()
	switch reason, withdrawnUntil := whyNotOnNode(v.node, now), plan.WithdrawalEnds(v.pod, now); {
	case now.Before(withdrawnUntil):
		return Verdict{withdrawnUntil, "it is replaced, and waits until no more connections come"}, nil
	case reason != "":
		return allow(reason), nil
	case v.IsPaused != nil && v.IsPaused(ctx):
		return allow(pausedReason), nil
	case plan.HoldOf(v.pod).IsForgotten(now):
		return v.begin(ctx, now)
	}
	return v.keep(ctx, now), nil
}

func whyNotOnNode(node *corev1.Node, now time.Time) string {
	switch {
	case !mark.IsClosed(node):
		return "its node is not being drained"
	case !mark.DrainOf(node).LeaseEnds.IsZero() && !mark.IsAbandoned(node, now):
		return "`lifeboat drain` is emptying its node"
	case mark.IsPaused(node):
		return pausedReason
	}
	return ""
}

// begin records the hold before it refuses, so that the hold ends even if nothing else ever runs.
func (v *review) begin(ctx context.Context, now time.Time) (Verdict, error) {
	hold := plan.Hold{Began: now, Ends: now.Add(v.SurgeTimeout)}
	ends := plan.HoldEnds(hold.On(v.pod), v.node, now)
	if !now.Before(ends) {
		return allow("only its time to stop is left before the machine goes"), nil
	}
	order, s := plan.Order{Policy: plan.Policy{SurgeTimeout: v.SurgeTimeout}, Node: v.node.Name}, plan.Snapshot{}
	v.withCache(ctx, func(cache *snapshot.Cache) {
		if plan.NeedsSiblings(v.pod) {
			s = cache.Read(ctx, order, []*corev1.Pod{v.pod})
		} else {
			s = cache.Owners(v.pod)
		}
	})
	if reason, err := plan.WhyNotHold(s, order, now); reason != "" || err != nil {
		return allow(reason), err
	}
	if v.DryRun {
		return Verdict{ends, startingReason}, nil
	}
	if err := v.client.AnnotatePod(ctx, v.pod, plan.HoldAnnotation, hold.String()); err != nil {
		return Verdict{}, fmt.Errorf("recording the hold: %w", err)
	}
	v.log.Info("held an eviction", "until", ends)
	v.Count(topology.EvictionsHeld)
	v.handOver(ctx)
	return Verdict{ends, startingReason}, nil
}

// keep labels the node again if need be, as when the drain that had it has ended.
func (v *review) keep(ctx context.Context, now time.Time) Verdict {
	ends := plan.HoldEnds(v.pod, v.node, now)
	// Whoever may write the pod can write any end.
	if !now.Before(ends) || now.Sub(plan.HoldOf(v.pod).Began).Abs() >= v.SurgeTimeout {
		return allow("its hold has ended")
	}
	if !v.DryRun {
		v.handOver(ctx)
	}
	return Verdict{ends, "it waits for its replacement, and `lifeboat status` says why"}
}

// withCache returns once no request is under way, since Lambda freezes the process after the answer.
func (v *review) withCache(ctx context.Context, read func(*snapshot.Cache)) {
	ctx, cancel := context.WithCancel(ctx)
	cache := snapshot.Once(ctx, v.client)
	defer cache.Wait()
	defer cancel()
	read(cache)
}

// handOver has the node followed. Of many evictions at once, only the one that has set the label does that.
func (v *review) handOver(ctx context.Context) {
	hasLabelled, err := v.label(ctx)
	if err == nil && hasLabelled {
		ends, _ := ctx.Deadline()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(handOverTimeout, time.Until(ends)))
		defer cancel()
		err = v.Follow(ctx, v.newJob(ctx))
	}
	if err != nil {
		v.log.Warn("could not have the node followed, so that comes late", "error", err)
		v.Count(topology.WebhookErrors)
	}
}

// newJob knows the pods whose evictions have just been let through, which may be gone by the time that it runs.
func (v *review) newJob(ctx context.Context) job.Job {
	ends, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(ctx, ends.Add(-handOverTimeout))
	defer cancel()
	j := job.NewHeld("", v.node.Name, time.Now())
	pods, err := v.client.PodsOn(ctx, v.node.Name)
	snapshot.Meet(&j.Ledger, pods, j.Began.Add(-2*topology.WebhookTimeout), j.Began)
	j.SawStart = err == nil
	return j
}

func (v *review) label(ctx context.Context) (hasLabelled bool, _ error) {
	if mark.IsHolding(v.node) || mark.IsMarkedByFunctions(v.node) {
		return false, nil
	}
	// Another review has often been first by now, and a read costs far less than a patch that conflicts.
	node, err := v.client.Node(ctx, v.node.Name)
	if err != nil {
		return false, err
	}
	v.node, err = v.client.Mark(ctx, node, func(node *corev1.Node) {
		had := mark.IsHolding(node)
		mark.Hold(time.Now())(node)
		hasLabelled = !had && mark.IsHolding(node)
	})
	return hasLabelled, err
}
