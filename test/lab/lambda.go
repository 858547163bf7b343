package lab

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/pkg/app"
	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// scaleUpInterval is how fast Lambda adds to the batches that it starts with.
const scaleUpInterval = time.Minute / 300

// concurrencyOf is how many batches Lambda starts on a queue that has been idle, and how many it runs at most.
func concurrencyOf(stage topology.Stage) (initial, most int32) {
	if stage.MaxConcurrency == 0 {
		return 2, 1000
	}
	return min(5, int32(stage.MaxConcurrency)), int32(stage.MaxConcurrency)
}

// A Queue is a stage's queue and its dead-letter queue, by URL.
type Queue struct {
	URL, DeadLetters string
}

// ARN is the live queue's.
func (q Queue) ARN() string { return cloud.QueueARN(path.Base(q.URL)) }

// CreateQueue makes a stage's queues with the settings that the stack gives them.
func CreateQueue(ctx context.Context, client *sqs.Client, stage topology.Stage) (Queue, error) {
	suffix, attributes := "", map[string]string{}
	if stage.FIFO {
		suffix, attributes["FifoQueue"] = ".fifo", "true"
	}
	deadName := stage.Name + "-dead" + suffix
	dead, err := client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &deadName, Attributes: attributes})
	if err != nil {
		return Queue{}, err
	}
	attributes["VisibilityTimeout"] = strconv.Itoa(int(stage.Visibility.Seconds()))
	attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`,
		cloud.QueueARN(deadName), stage.MaxReceives)
	live, err := client.CreateQueue(ctx,
		&sqs.CreateQueueInput{QueueName: aws.String(stage.Name + suffix), Attributes: attributes})
	if err != nil {
		return Queue{}, err
	}
	return Queue{URL: *live.QueueUrl, DeadLetters: *dead.QueueUrl}, nil
}

// A poller feeds a handler as a Lambda event source mapping does.
type poller struct {
	site    *Site
	sqs     *sqs.Client
	queue   string
	stage   topology.Stage
	handler func(*app.App, context.Context, events.SQSEvent) (events.SQSEventResponse, error)
	warm    warmPool[container]

	mu        sync.Mutex
	emulators []*Emulator
}

type container func(context.Context, events.SQSEvent) (events.SQSEventResponse, error)

func (p *poller) container(ctx context.Context) (container, error) {
	if warm := p.warm.take(); warm != nil {
		return warm, nil
	}
	if !p.site.Emulated {
		logGroup := &mortalWriter{}
		handlers, err := p.site.handlers(p.stage, logGroup)
		return func(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
			logGroup.invocation.Store(&ctx)
			return p.handler(handlers, ctx, event)
		}, err
	}
	emulator, err := p.site.Emulate(ctx, p.stage)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.emulators = append(p.emulators, emulator)
	return emulator.handle, nil
}

func (p *poller) run(ctx context.Context) {
	var invocations sync.WaitGroup
	defer func() {
		invocations.Wait()
		for _, emulator := range p.emulators {
			emulator.Stop()
		}
	}()
	// A mapping begins by reading its queue's settings.
	_, err := p.sqs.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &p.queue})
	p.warn(ctx, err)
	var running atomic.Int32
	initial, most := concurrencyOf(p.stage)
	for ctx.Err() == nil {
		if running.Load() >= initial {
			time.Sleep(scaleUpInterval)
		}
		if running.Load() >= most {
			continue
		}
		out, err := p.sqs.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
			QueueUrl: &p.queue, MaxNumberOfMessages: int32(p.stage.BatchSize), WaitTimeSeconds: 20,
		})
		if err != nil {
			p.warn(ctx, err)
			time.Sleep(scaleUpInterval)
		} else if len(out.Messages) > 0 {
			invoke := func() {
				defer running.Add(-1)
				p.warn(ctx, p.invoke(ctx, out.Messages))
			}
			running.Add(1)
			if invocations.Go(invoke); p.site.Twins != nil && p.site.Twins() {
				running.Add(1)
				invocations.Go(invoke)
			}
		}
	}
}

// invoke deletes the messages that the handler dealt with. After an error or a timeout, all come again.
func (p *poller) invoke(ctx context.Context, messages []types.Message) error {
	var event events.SQSEvent
	for _, m := range messages {
		event.Records = append(event.Records, events.SQSMessage{
			MessageId: *m.MessageId, ReceiptHandle: *m.ReceiptHandle, Body: *m.Body,
			Attributes: m.Attributes, EventSource: "aws:sqs", EventSourceARN: Queue{URL: p.queue}.ARN(),
		})
	}
	container, err := p.container(ctx)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, p.stage.Timeout)
	defer cancel()
	alive, end := p.site.invocations.begin(limited)
	response, err := container(alive, event)
	switch killed := end(); {
	case limited.Err() != nil:
		return fmt.Errorf("the function timed out: %w", limited.Err())
	case killed:
		if ctx.Err() == nil {
			p.site.invocations.countKill(p.stage.Name)
		}
		return nil
	case err != nil:
		return err
	}
	p.warm.keep(container)
	var done []types.DeleteMessageBatchRequestEntry
	for _, m := range messages {
		if !slices.Contains(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: *m.MessageId}) {
			done = append(done, types.DeleteMessageBatchRequestEntry{Id: m.MessageId, ReceiptHandle: m.ReceiptHandle})
		}
	}
	if len(done) > 0 {
		_, err = p.sqs.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: &p.queue, Entries: done})
	}
	return err
}

func (p *poller) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		p.site.log.Error("lab: polling failed", "function", p.stage.Name, "error", err)
	}
}
