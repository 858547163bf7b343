package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lifeboat-k8s/lifeboat/internal/probe"
)

// backlog is more than Lambda's pollers leave waiting, unless a large fleet has only just been given notice.
const backlog = 100

type queue struct {
	arn     string
	waiting int
	// deadLetters is a queue's name, or empty.
	deadLetters string
}

// checkQueues returns the events queue's ARN, if it has one.
func (e *exam) checkQueues(ctx context.Context, stack probe.Report) string {
	events := e.checkQueue(ctx, "events", stack.EventsQueue)
	e.checkQueue(ctx, "jobs", stack.DrainQueue)
	if stack.NormalQueue != "" {
		e.checkQueue(ctx, "normal jobs", stack.NormalQueue)
	}
	e.checkQueue(ctx, "launches", stack.LaunchQueue)
	if stack.RecordsQueue != "" {
		// Sweep reads this one by itself.
		if records, err := e.readQueue(ctx, stack.RecordsQueue); err != nil {
			e.about(DeadLetters, "records").missing(err)
		} else {
			e.checkDeadLetters(ctx, records, e.about(DeadLetters, "records"))
		}
	}
	return events
}

func (e *exam) checkQueue(ctx context.Context, name, url string) string {
	about, dead := e.about(Queues, name), e.about(DeadLetters, name)
	q, err := e.readQueue(ctx, url)
	if err != nil {
		about.missing(err)
		dead.add(Skipped, "the queue is unknown", "")
		return ""
	}
	mappings, err := e.lambda.ListEventSourceMappings(ctx, &lambda.ListEventSourceMappingsInput{EventSourceArn: &q.arn})
	switch {
	case err != nil:
		about.unknown("lambda:ListEventSourceMappings", err)
	case len(mappings.EventSourceMappings) == 0:
		about.fail("no function reads it", redeploy)
	case !slices.ContainsFunc(mappings.EventSourceMappings, isEnabled):
		about.fail("its function does not read it", "run `aws lambda update-event-source-mapping --enabled --uuid "+
			aws.ToString(mappings.EventSourceMappings[0].UUID)+"`")
	case q.waiting > backlog:
		about.fail(fmt.Sprintf("%d messages wait for its function", q.waiting),
			"look for throttling and errors on the dashboard: docs/operating.md has the runbook, under Queue age")
	default:
		about.ok("its function reads it")
	}
	e.checkDeadLetters(ctx, q, dead)
	return q.arn
}

func isEnabled(mapping lambdatypes.EventSourceMappingConfiguration) bool {
	return slices.Contains([]string{"Enabled", "Enabling", "Updating"}, aws.ToString(mapping.State))
}

func (e *exam) checkDeadLetters(ctx context.Context, of queue, about topic) {
	if of.deadLetters == "" {
		about.fail("the queue has no dead-letter queue", redeploy)
		return
	}
	var dead queue
	found, err := e.sqs.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &of.deadLetters})
	if err == nil {
		dead, err = e.readQueue(ctx, aws.ToString(found.QueueUrl))
	}
	switch {
	case err != nil:
		about.missing(err)
	case dead.waiting > 0:
		about.fail(fmt.Sprintf("messages that were given up on: %d", dead.waiting),
			"read them with `aws sqs receive-message --queue-url "+
				aws.ToString(found.QueueUrl)+"`: docs/operating.md has the runbook, under Dead letters")
	default:
		about.ok("there are none")
	}
}

func (t topic) missing(err error) {
	if _, gone := errors.AsType[*sqstypes.QueueDoesNotExist](err); gone {
		t.fail("the queue does not exist", redeploy)
	} else {
		t.unknown("sqs:GetQueueUrl and sqs:GetQueueAttributes", err)
	}
}

func (e *exam) readQueue(ctx context.Context, url string) (queue, error) {
	out, err := e.sqs.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &url, AttributeNames: []sqstypes.QueueAttributeName{sqstypes.QueueAttributeNameAll},
	})
	if err != nil {
		return queue{}, err
	}
	q := queue{arn: out.Attributes["QueueArn"]}
	var redrive struct{ DeadLetterTargetArn string }
	if json.Unmarshal([]byte(out.Attributes["RedrivePolicy"]), &redrive) == nil {
		// One that is no ARN counts as missing.
		target, _ := arn.Parse(redrive.DeadLetterTargetArn)
		q.deadLetters = target.Resource
	}
	q.waiting, err = strconv.Atoi(out.Attributes["ApproximateNumberOfMessages"])
	return q, err
}
