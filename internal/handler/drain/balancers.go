package drain

import (
	"context"
	"time"
)

// spotDelay leaves the DaemonSets' pods, which stop afterwards, a part of spot's two minutes.
const spotDelay = 30 * time.Second

// readDeregistrationDelay has an answer even if AWS has none.
func (t *task) readDeregistrationDelay(ctx context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	delay, err := t.Fleet.DeregistrationDelay(ctx, t.Job.Cluster)
	if err != nil {
		t.log.Warn("could not read the load balancers' deregistration delay", "assumed", delay.String(), "error", err)
	}
	if t.Terms().IsReclaimed() {
		return min(delay, spotDelay)
	}
	return delay
}
