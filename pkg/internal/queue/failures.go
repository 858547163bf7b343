package queue

import (
	"context"
	"log/slog"
	"slices"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
)

// Failures builds a partial batch response: the messages in it come again, and the rest are deleted.
type Failures struct {
	Log      *slog.Logger
	Response events.SQSEventResponse
}

// Add logs why a message failed, which the dead-letter queue does not record.
func (f *Failures) Add(messageID, what string, cause error) {
	f.Log.Error(what, "message", messageID, "error", cause)
	item := events.SQSBatchItemFailure{ItemIdentifier: messageID}
	if !slices.Contains(f.Response.BatchItemFailures, item) {
		f.Response.BatchItemFailures = append(f.Response.BatchItemFailures, item)
	}
}

// Send queues jobs of a batch, and fails the messages behind those that were not taken.
func (f *Failures) Send(ctx context.Context, to Sender, jobs []job.Job, from *job.Batch) {
	for instance, err := range to.Send(ctx, jobs) {
		for _, messageID := range from.Messages(instance) {
			f.Add(messageID, "could not queue the job", err)
		}
	}
}
