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
	// A renewal reads a node again, and moves its lease on. Every controller hears of that, so a large drain makes fewer.
	shortestRenewal, longestRenewal = 10 * time.Second, 5 * time.Minute
	// renewalPerNode keeps that to two writes a second.
	renewalPerNode = 500 * time.Millisecond
)

func renewalFor(nodes int) time.Duration {
	return min(longestRenewal, max(shortestRenewal, renewalPerNode*time.Duration(nodes)))
}

// renewIdle keeps sweep from the nodes that wait for a worker, or for the others to finish, until ctx ends.
func renewIdle(ctx context.Context, tasks []*task) {
	for drain.Sleep(ctx, clock.RealClock{}, time.Second) {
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
