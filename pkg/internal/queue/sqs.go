// Package queue carries jobs to the drain function, and tells Lambda which messages failed.
package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
)

const maxEntries = 10

// A Sender queues jobs. It returns why, by instance, for each that it could not queue.
type Sender interface {
	Send(ctx context.Context, jobs []job.Job) map[string]error
}

// SQS is the drain queue.
type SQS struct {
	Client *sqs.Client
	URL    string
}

// Send implements Sender.
func (q SQS) Send(ctx context.Context, jobs []job.Job) map[string]error {
	failed := map[string]error{}
	for chunk := range slices.Chunk(jobs, maxEntries) {
		out, err := q.sendBatch(ctx, chunk)
		for i, j := range chunk {
			if err != nil {
				failed[j.Instance] = err
			} else if err := entryError(out, strconv.Itoa(i)); err != nil {
				failed[j.Instance] = err
			}
		}
	}
	return failed
}

func (q SQS) sendBatch(ctx context.Context, jobs []job.Job) (*sqs.SendMessageBatchOutput, error) {
	entries := make([]types.SendMessageBatchRequestEntry, len(jobs))
	for i, j := range jobs {
		body, err := job.Encode(j)
		if err != nil {
			return nil, err
		}
		entries[i] = types.SendMessageBatchRequestEntry{
			Id:             aws.String(strconv.Itoa(i)),
			MessageBody:    &body,
			MessageGroupId: &j.Instance,
			// A successor can equal its predecessor, and SQS would drop a repeated ID in silence.
			MessageDeduplicationId: aws.String(rand.Text()),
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
