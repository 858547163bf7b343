package drain

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

const (
	// lease is the least that the end of an operator's drain is put off by.
	lease = time.Minute
	// A renewal reads a node again, and moves its lease on. Every controller hears of that, so a large drain makes fewer.
	shortestRenewal, longestRenewal = lease / 6, 5 * time.Minute
	renewalPerNode                  = 500 * time.Millisecond
)

func renewalFor(nodes int) time.Duration {
	return min(longestRenewal, max(shortestRenewal, renewalPerNode*time.Duration(nodes)))
}

func (t *task) marks(stage mark.Stage) mark.Mark {
	return mark.CordonByHand(stage, t.Policy.PodSelector, time.Now().Add(lease+t.Renewal-shortestRenewal))
}

// renewIdle keeps sweep from the nodes that wait for a worker, or for the others to finish, until ctx ends.
func renewIdle(ctx context.Context, tasks []*task) {
	for drain.Pause(ctx, clock.RealClock{}, time.Second) {
		parallel.Each(tasks, requestsAtOnce, func(t *task) {
			if !t.busy.TryLock() {
				return
			}
			defer t.busy.Unlock()
			if t.Stage() == mark.Waiting {
				// The next second brings another try.
				_ = t.Cordon(ctx, mark.Waiting)
			}
		})
	}
}
