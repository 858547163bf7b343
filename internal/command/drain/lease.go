package drain

import (
	"context"
	"time"

	"github.com/sourcegraph/conc"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
)

const (
	// A renewal reads a node again, and moves its lease on. Every controller hears of that, so a large drain makes them rarer.
	shortestRenewal, longestRenewal = evacuate.Lease / 6, 5 * time.Minute
	renewalPerNode                  = 500 * time.Millisecond
)

func renewalFor(nodes int) time.Duration {
	return min(longestRenewal, max(shortestRenewal, renewalPerNode*time.Duration(nodes)))
}

// cordon closes the node, and keeps it so: it renews the lease, and makes the marks again if they have gone.
func (t *task) cordon(ctx context.Context, stage evacuate.Stage) error {
	if stage == t.stage && time.Since(t.cordoned) < t.renewal && (stage != evacuate.Draining || !t.evacuator.MayHaveLostMark(ctx, t.node.Name)) {
		return nil
	}
	if stage == t.stage || t.stage == evacuate.Waiting {
		if err := t.readAgain(ctx); err != nil {
			return err
		}
	}
	wasOpen := !t.node.Spec.Unschedulable
	if err := t.mark(ctx, t.Policy.CordonByHand(stage, time.Now().Add(t.renewal-shortestRenewal))); err != nil {
		return err
	}
	if t.stage, t.cordoned = stage, time.Now(); wasOpen {
		t.order.Cordoned = t.cordoned
	}
	t.unreachable = evacuate.UnreachableSince(t.node, t.unreachable, t.cordoned)
	t.order.Dead = evacuate.IsDead(t.unreachable, t.cordoned)
	return nil
}

// readAgain follows a Node that has registered again, but not another machine that has taken its name.
func (t *task) readAgain(ctx context.Context) error {
	fresh, err := t.Client.Core.Nodes().Get(ctx, t.node.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case fresh.UID == t.node.UID, fresh.Spec.ProviderID == "", fresh.Spec.ProviderID == t.node.Spec.ProviderID:
		t.node = fresh
	default:
		t.superseded = true
	}
	return nil
}

// renewIdle keeps sweep from the nodes that wait for a worker, or for the others to finish, until stop is called.
func renewIdle(ctx context.Context, tasks []*task) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var renewing conc.WaitGroup
	renewing.Go(func() {
		for evacuate.Pause(ctx, time.Second) {
			evacuate.SideBySide(tasks, requestsAtOnce, func(t *task) {
				if !t.busy.TryLock() {
					return
				}
				defer t.busy.Unlock()
				if t.stage == evacuate.Waiting {
					// The next second brings another try.
					_ = t.cordon(ctx, evacuate.Waiting)
				}
			})
		}
	})
	return func() { cancel(); renewing.Wait() }
}
