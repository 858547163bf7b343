// Package queue carries jobs to the functions, and tells Lambda which messages failed.
package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
)

const (
	maxEntries = 10
	entryTries = 3
	// maxBytes is the most that SQS takes in one call.
	maxBytes = 1 << 20
)

// A Sender queues jobs. It returns why, by instance, for each that it could not queue.
type Sender[J any] interface {
	Send(ctx context.Context, jobs []J) map[string]error
}

// SQS is a function's queue.
type SQS[J job.Message] struct {
	Client *sqs.Client
	URL    string
	FIFO   bool
	// Once has a FIFO queue drop a message whose Subject it has seen in the last five minutes.
	Once bool
	// Delay is how long a job rests before it is delivered. A FIFO queue takes none.
	Delay time.Duration
}

// Send implements Sender. It tries again those entries that fail singly, since a message that fails comes
// back only after its visibility timeout.
func (q SQS[J]) Send(ctx context.Context, jobs []J) map[string]error {
	failed := map[string]error{}
	for _, chunk := range chunks(jobs) {
		for try := 0; try < entryTries && len(chunk) > 0; try++ {
			chunk = q.sendOnce(ctx, chunk, failed)
		}
	}
	return failed
}

// chunks leaves it to the call to report a job that cannot be encoded.
func chunks[J job.Message](jobs []J) (all [][]J) {
	size := 0
	for _, j := range jobs {
		body, _ := j.Encode()
		if size += len(body); len(all) == 0 || len(all[len(all)-1]) == maxEntries || size > maxBytes {
			all, size = append(all, nil), len(body)
		}
		all[len(all)-1] = append(all[len(all)-1], j)
	}
	return all
}

// sendOnce notes each job's error, and returns those that are worth another try.
func (q SQS[J]) sendOnce(ctx context.Context, jobs []J, failed map[string]error) (again []J) {
	out, err := q.sendBatch(ctx, jobs)
	for i, j := range jobs {
		if delete(failed, j.Subject()); err != nil {
			failed[j.Subject()] = err
		} else if err := entryError(out, strconv.Itoa(i)); err != nil {
			failed[j.Subject()], again = err, append(again, j)
		}
	}
	return again
}

func (q SQS[J]) sendBatch(ctx context.Context, jobs []J) (*sqs.SendMessageBatchOutput, error) {
	if q.URL == "" {
		return nil, errors.New("the queue's URL is not set")
	}
	entries := make([]types.SendMessageBatchRequestEntry, len(jobs))
	for i, j := range jobs {
		body, err := j.Encode()
		if err != nil {
			return nil, err
		}
		entries[i] = types.SendMessageBatchRequestEntry{
			Id: aws.String(strconv.Itoa(i)), MessageBody: &body, DelaySeconds: int32(q.Delay.Seconds()),
		}
		if q.FIFO {
			// A successor can equal its predecessor, and SQS would drop a repeated ID in silence.
			entries[i].MessageGroupId, entries[i].MessageDeduplicationId = new(j.MessageGroup()), new(rand.Text())
		}
		if q.Once {
			entries[i].MessageDeduplicationId = new(j.Subject())
		}
	}
	return q.Client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &q.URL, Entries: entries})
}

// entryError looks past the HTTP 200, under which entries fail singly.
func entryError(out *sqs.SendMessageBatchOutput, id string) error {
	for _, entry := range out.Successful {
		if aws.ToString(entry.Id) == id {
			return nil
		}
	}
	for _, entry := range out.Failed {
		if aws.ToString(entry.Id) == id {
			return fmt.Errorf("%s: %s", aws.ToString(entry.Code), aws.ToString(entry.Message))
		}
	}
	return errors.New("SQS did not confirm the message")
}
