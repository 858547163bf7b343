package queue

import (
	"context"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
)

// Memory takes the drain queue's place when the handlers run in turn in one process.
type Memory struct {
	waiting []events.SQSMessage
}

// Send implements Sender.
func (q *Memory) Send(_ context.Context, jobs []job.Job) map[string]error {
	failed := map[string]error{}
	for _, j := range jobs {
		if body, err := job.Encode(j); err != nil {
			failed[j.Instance] = err
		} else {
			q.waiting = append(q.waiting, events.SQSMessage{MessageId: j.Instance, Body: body})
		}
	}
	return failed
}

// Receive empties the queue into one batch.
func (q *Memory) Receive() events.SQSEvent {
	batch := events.SQSEvent{Records: q.waiting}
	q.waiting = nil
	return batch
}
