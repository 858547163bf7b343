// Package hold makes other drainers surge first. Its admission webhook refuses an eviction until the pod's
// replacement is available. It only records the hold, and wakes the loop of package drain. It needs no AWS.
package hold

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const startingReason = "its replacement is being started"

// A Reviewer answers for one cluster.
type Reviewer struct {
	Connect      func(context.Context) (*kube.Client, error)
	SurgeTimeout time.Duration
	// HasSweep is whether something keeps the nodes' labels of a pause true. Without that they are left-overs.
	HasSweep bool
	// Observe has it allow every eviction, write nothing, and log what it would have done.
	Observe bool
	// Follow has a job move the node's held pods, without waiting for it.
	Follow func(context.Context, job.Job) error
	Count  func(topology.Metric)
	Log    *slog.Logger

	// lastRead is when a review last read its pod, in Unix milliseconds. It may be lost at any time.
	lastRead atomic.Int64
}

// An Eviction is all that is believed of a request. The rest is read from the cluster.
type Eviction struct {
	Namespace, Name string
	DryRun          bool
}

// A Verdict allows an eviction, unless Until is set. That is when the hold ends, as things stand.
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
}

func (v *review) log() *slog.Logger {
	log := v.Log.With("pod", v.Namespace+"/"+v.Name)
	if v.pod == nil {
		return log
	}
	return log.With("workload", plan.WorkloadName(v.pod), "node", v.pod.Spec.NodeName)
}

// Review writes nothing in a dry run. With an error, its verdict is one in doubt.
func (r *Reviewer) Review(ctx context.Context, e Eviction) (Verdict, error) {
	v := &review{Reviewer: r, Eviction: e}
	v.DryRun = e.DryRun || r.Observe
	verdict, err := v.settle(ctx)
	switch {
	case err != nil && verdict.Holds():
		v.log().Warn("refused an eviction in doubt", "until", verdict.Until, "error", err)
		r.Count(topology.WebhookErrors)
	case err != nil:
		v.log().Warn("allowed an eviction in doubt", "error", err)
		r.Count(topology.WebhookErrors)
	case r.Observe && verdict.Holds():
		v.log().Info("would hold an eviction", "reason", verdict.Reason, "dryRun", e.DryRun)
		return allow("it only observes"), nil
	case !verdict.Holds() && !e.DryRun:
		v.log().Info("allowed an eviction", "reason", verdict.Reason)
		r.Count(topology.EvictionsAllowed)
	}
	return verdict, err
}

func (v *review) decide(ctx context.Context) (_ Verdict, err error) {
	if v.client, err = v.Connect(ctx); err != nil {
		return Verdict{}, err
	}
	if v.pod, err = v.client.Pod(ctx, v.Namespace, v.Name); err != nil {
		return Verdict{}, err
	}
	switch v.lastRead.Store(time.Now().UnixMilli()); {
	case v.pod == nil:
		return allow("there is no such pod"), nil
	case plan.WhyNeverHeld(v.pod) != "" && !plan.MayServeHeldPods(v.pod):
		return allow(plan.WhyNeverHeld(v.pod)), nil
	case v.pod.Spec.NodeName == "":
		return allow("it has no node"), nil
	}
	if v.node, err = v.client.Node(ctx, v.pod.Spec.NodeName); apierrors.IsNotFound(err) {
		return allow("its node is gone"), nil
	} else if err != nil {
		return Verdict{}, err
	}
	now := time.Now()
	switch reason, withdrawnUntil := v.whyNotOnNode(v.node, now), plan.WithdrawalEnds(v.pod, now); {
	case now.Before(withdrawnUntil):
		return Verdict{withdrawnUntil, "it is replaced, and waits until no more connections come"}, nil
	case reason != "":
		return allow(reason), nil
	case plan.IsDaemon(v.pod):
		return v.keepForOthers(ctx, now)
	case plan.HoldOf(v.pod).IsForgotten(now):
		return v.begin(ctx, now)
	}
	return v.keep(ctx, now), nil
}

func (r *Reviewer) whyNotOnNode(node *corev1.Node, now time.Time) string {
	switch {
	case !mark.IsClosed(node):
		return "its node is not being drained"
	case !mark.DrainOf(node).LeaseEnds.IsZero() && !mark.IsAbandoned(node, now):
		return "`lifeboat drain` is emptying its node"
	case mark.IsPaused(node), r.HasSweep && mark.PausesHolds(node):
		return "lifeboat is paused"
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
	if err := v.client.Hold(ctx, v.pod, v.node, hold); err != nil {
		return Verdict{}, fmt.Errorf("recording the hold: %w", err)
	}
	v.log().Info("held an eviction", "until", ends)
	v.Count(topology.EvictionsHeld)
	v.handOver(ctx)
	return Verdict{ends, startingReason}, nil
}

// keep labels the node again if need be, as when the drain that had it has ended.
func (v *review) keep(ctx context.Context, now time.Time) Verdict {
	ends := v.endOfHold(v.pod, now)
	if !now.Before(ends) {
		return allow("its hold has ended")
	}
	if !v.DryRun {
		v.handOver(ctx)
	}
	return Verdict{ends, "it waits for its replacement, and `lifeboat status` says why"}
}

// endOfHold believes in no longer one than lifeboat would write, since whoever may write the pod can write any.
func (v *review) endOfHold(pod *corev1.Pod, now time.Time) time.Time {
	if now.Sub(plan.HoldOf(pod).Began).Abs() >= v.SurgeTimeout {
		return time.Time{}
	}
	return plan.HoldEnds(pod, v.node, now)
}

// keepForOthers leaves the held pods their node's DNS cache or proxy. cluster-autoscaler asks for all pods at once,
// so on its nodes those count too whose holds have yet to be written.
func (v *review) keepForOthers(ctx context.Context, now time.Time) (Verdict, error) {
	pods, err := v.client.PodsOn(ctx, v.node.Name)
	ends, givesUp := time.Time{}, mark.AutoscalerGivesUp(v.node)
	for _, pod := range pods {
		switch {
		case plan.WhyNeverHeld(pod) != "":
		case plan.HoldOf(pod).IsForgotten(now):
			ends = terms.Later(ends, givesUp)
		default:
			ends = terms.Later(ends, terms.Later(v.endOfHold(pod, now), plan.WithdrawalEnds(pod, now)))
		}
	}
	if !now.Before(ends) {
		return allow("it belongs to a DaemonSet, and no pod of its node is held"), err
	}
	return Verdict{ends, "it belongs to a DaemonSet, which its node's held pods may need"}, nil
}

// withCache returns once no request is under way, since Lambda freezes the process after the answer.
func (v *review) withCache(ctx context.Context, read func(*snapshot.Cache)) {
	ctx, cancel := context.WithCancel(ctx)
	cache := snapshot.Once(ctx, v.client)
	defer cache.Wait()
	defer cancel()
	read(cache)
}
