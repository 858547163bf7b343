package hold

import (
	"cmp"
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

// An eviction about which nothing can be decided is refused, except in the last part of each period. So no failure
// stalls a drainer for long, and nothing has to be stored, which may be just what fails.
const (
	// doubtPeriod shares no factor with the usual waits between tries, so that no drainer always misses that part.
	doubtPeriod = 119 * time.Second
	// refusedPart leaves more than the 10 s that the autoscalers wait, and ends before cluster-autoscaler gives up.
	refusedPart = 105 * time.Second
	// doubtRest is the wait between a review's own tries, before it lets an eviction through in doubt.
	doubtRest = 500 * time.Millisecond
)

// refusalEnds is zero if any moment of a review lay in the open part of its period. Periods go by the wall clock,
// but the first counts from the last time that the cluster could be read, if that is known.
func refusalEnds(lastRead, began, now time.Time) time.Time {
	start := began.Truncate(doubtPeriod)
	if began.Sub(lastRead) < doubtPeriod {
		start = lastRead
	}
	if ends := start.Add(refusedPart); now.Before(ends) {
		return ends
	}
	return time.Time{}
}

// Undecided is the review for a request that cannot be looked into.
func Undecided(cause error) Review {
	return func(context.Context, Eviction) (Verdict, error) {
		now := time.Now()
		return Verdict{refusalEnds(time.Time{}, now, now), cause.Error()}, cause
	}
}

// settle answers with an error only if it is in doubt.
func (v *review) settle(ctx context.Context) (Verdict, error) {
	began := time.Now()
	verdict, isPassing, err := v.try(ctx)
	if !isPassing {
		return verdict, err
	}
	// That other pods can be read says nothing of how long this one's later steps have failed.
	var lastRead time.Time
	if v.pod == nil {
		lastRead = time.UnixMilli(v.lastRead.Load())
	}
	if ends := refusalEnds(lastRead, began, time.Now()); !ends.IsZero() {
		return Verdict{ends, err.Error()}, err
	}
	for isPassing && drain.Sleep(ctx, clock.RealClock{}, doubtRest) {
		verdict, isPassing, err = v.try(ctx)
	}
	return verdict, err
}

// try allows the eviction after a failure. One that is a refusal by the cluster would not pass, and stalls nobody.
func (v *review) try(ctx context.Context) (verdict Verdict, isPassing bool, err error) {
	panicked := parallel.Try(func() { verdict, err = v.decide(ctx) })
	if err = cmp.Or(panicked, err); err != nil {
		return allow(err.Error()), !v.DryRun && !kube.IsRefusal(err), err
	}
	return verdict, false, nil
}
