package queue

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// An Inbox is a queue that a function reads by itself, and not through Lambda's polling.
type Inbox struct {
	Client *sqs.Client
	URL    string
}

// A Message comes again unless it is deleted.
type Message struct{ ID, Body, receipt string }

// Receive takes messages until there is none left, or it has enough. With an error it returns those that it has.
func (q Inbox) Receive(ctx context.Context, enough int) (messages []Message, _ error) {
	place := map[string]int{}
	for len(messages) < enough {
		// With no wait at all, SQS asks only some of its servers.
		out, err := q.Client.ReceiveMessage(ctx,
			&sqs.ReceiveMessageInput{QueueUrl: &q.URL, MaxNumberOfMessages: maxEntries, WaitTimeSeconds: 1})
		if err != nil {
			return messages, err
		}
		before := len(messages)
		for _, m := range out.Messages {
			message := Message{aws.ToString(m.MessageId), aws.ToString(m.Body), aws.ToString(m.ReceiptHandle)}
			// Only the latest receipt deletes a message.
			if i, isRepeat := place[message.ID]; isRepeat {
				messages[i] = message
			} else {
				place[message.ID], messages = len(messages), append(messages, message)
			}
		}
		if len(messages) == before {
			break
		}
	}
	return messages, nil
}

// Delete goes on after a failure.
func (q Inbox) Delete(ctx context.Context, messages []Message) error {
	var problems []error
	for chunk := range slices.Chunk(messages, maxEntries) {
		entries := make([]types.DeleteMessageBatchRequestEntry, len(chunk))
		for i := range chunk {
			entries[i] = types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: &chunk[i].receipt}
		}
		out, err := q.Client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: &q.URL, Entries: entries})
		if err == nil && len(out.Failed) > 0 {
			err = errors.New(aws.ToString(out.Failed[0].Message))
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}
