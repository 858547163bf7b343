package queue

import (
	"context"
	"sync"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
)

// Memory takes a queue's place when the handlers run in one process.
type Memory[J job.Queued[J]] struct {
	mu      sync.Mutex
	waiting []events.SQSMessage
}

// Send implements Sender.
func (q *Memory[J]) Send(_ context.Context, jobs []J) map[string]error {
	q.mu.Lock()
	defer q.mu.Unlock()
	failed := map[string]error{}
	for _, j := range jobs {
		if body, err := j.Encode(); err != nil {
			failed[j.Subject()] = err
		} else {
			q.waiting = append(q.waiting, events.SQSMessage{MessageId: j.Subject(), Body: body})
		}
	}
	return failed
}

// Receive empties the queue into one batch.
func (q *Memory[J]) Receive() events.SQSEvent {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := events.SQSEvent{Records: q.waiting}
	q.waiting = nil
	return batch
}
