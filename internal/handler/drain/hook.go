package drain

import (
	"context"
	"errors"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// heartbeat sends one if it is due. The job carries the time of the last, so retries do not multiply them.
// Its only error is errOver.
// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_RecordLifecycleActionHeartbeat.html
func (t *task) heartbeat(ctx context.Context) error {
	j, now := t.Job, time.Now()
	if !j.Hook.HeartbeatDue(now) || now.Sub(t.heartbeatFailed) < drain.RetryInterval {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	switch err := t.Fleet.Heartbeat(ctx, j.Instance, *j.Hook); {
	case err == nil:
		j.Hook.LastHeartbeat = now
	case !errors.Is(err, fleet.ErrActionOver):
		t.heartbeatFailed = time.Now()
		t.spareScaling()
		t.log.Warn("could not send a heartbeat", "error", err)
	default:
		t.log.Info("the lifecycle action is already over")
		// Spot's machine may still be running its pods.
		j.Hook = nil
		if !j.Entries.Has(terms.Spot) {
			return t.interrupt("something else has ended the lifecycle action")
		}
	}
	return nil
}

// complete reports whether no lifecycle action waits for the job any more.
func (t *task) complete(ctx context.Context) bool {
	if t.Job.Hook == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	err := t.Fleet.Complete(ctx, t.Job.Instance, *t.Job.Hook)
	t.actionWasOver = errors.Is(err, fleet.ErrActionOver)
	if err != nil && !t.actionWasOver {
		t.log.Warn("could not complete the lifecycle action", "error", err)
		return false
	}
	return true
}
