package drain

import (
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

func (h *Handler) laneOf(event events.SQSEvent) topology.Stage {
	if h.NormalQueue != "" && len(event.Records) > 0 &&
		strings.HasSuffix(event.Records[0].EventSourceARN, ":"+h.NormalQueue) {
		return topology.NormalDrain()
	}
	return topology.UrgentDrain()
}

// workFor is short if the batch is full of repeats, since more of them may be queued, and spot's notice behind those.
// Each such invocation still makes a pass, and leaves one message in place of many.
func workFor(lane topology.Stage, batch *job.Batch[job.Job]) time.Duration {
	// Two are usual: a hook's and spot's, or a successor and sweep's. New holds have no queue behind them.
	const usual = 2
	messages, isRepeated := 0, false
	for _, j := range batch.Jobs() {
		count := len(batch.Messages(j.Subject()))
		messages, isRepeated = messages+count, isRepeated || count > usual && !j.IsHeld()
	}
	if isRepeated && messages >= lane.BatchSize {
		return time.Second
	}
	return lane.Work
}
