package queue

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
)

// Failures builds a partial batch response: the messages in it come again, and the rest are deleted.
type Failures struct {
	Log      *slog.Logger
	Response events.SQSEventResponse
	mu       sync.Mutex
}

// Add logs why a message failed, which the dead-letter queue does not record.
func (f *Failures) Add(messageID, what string, cause error) {
	f.Log.Error(what, "message", messageID, "error", cause)
	item := events.SQSBatchItemFailure{ItemIdentifier: messageID}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(f.Response.BatchItemFailures, item) {
		f.Response.BatchItemFailures = append(f.Response.BatchItemFailures, item)
	}
}

// Read merges the jobs of an invocation, and fails the messages that hold none.
func Read[J job.Queued[J]](event events.SQSEvent, decode func(string) (J, error), f *Failures) *job.Batch[J] {
	var batch job.Batch[J]
	for _, message := range event.Records {
		if j, err := decode(message.Body); err != nil {
			f.Add(message.MessageId, "unreadable message", err)
		} else {
			batch.Add(j, message.MessageId)
		}
	}
	return &batch
}

// Send queues jobs of a batch, and fails the messages behind those that were not taken.
func Send[J job.Queued[J]](ctx context.Context, to Sender[J], jobs []J, from *job.Batch[J], f *Failures) {
	for instance, err := range to.Send(ctx, jobs) {
		for _, messageID := range from.Messages(instance) {
			f.Add(messageID, "could not queue the job", err)
		}
	}
}
