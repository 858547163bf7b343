package drain

import (
	"context"
	"errors"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
)

// heartbeat sends one if it is due. The job carries the time of the last, so retries do not multiply them.
func (d *drain) heartbeat(ctx context.Context) error {
	now := time.Now()
	if !d.job.Hook.HeartbeatDue(now) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	err := d.Fleet.Heartbeat(ctx, d.job.Instance, *d.job.Hook)
	if err == nil {
		d.job.Hook.LastHeartbeat = now
	} else if !errors.Is(err, fleet.ErrActionOver) {
		d.log.Warn("could not send a heartbeat", "error", err)
	}
	return err
}

// complete reports whether no lifecycle action waits for the job any more.
func (d *drain) complete(ctx context.Context) bool {
	if d.job.Hook == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	err := d.Fleet.Complete(ctx, d.job.Instance, *d.job.Hook)
	if d.actionWasOver = errors.Is(err, fleet.ErrActionOver); err != nil && !d.actionWasOver {
		d.log.Warn("could not complete the lifecycle action", "error", err)
		return false
	}
	return true
}
