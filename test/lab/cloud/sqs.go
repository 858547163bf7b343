package cloud

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

// legacyCodes are from before SQS spoke JSON. It still sends them, and the SDK prefers them.
var legacyCodes = map[string]string{
	"QueueDoesNotExist":            "NonExistentQueue",
	"EmptyBatchRequest":            "EmptyBatchRequest",
	"TooManyEntriesInBatchRequest": "TooManyEntriesInBatchRequest",
}

// sqsRequest has the parameters of every action that the stand-in knows.
type sqsRequest struct {
	QueueName  string
	QueueURL   string
	Attributes struct{ FifoQueue, VisibilityTimeout, RedrivePolicy string }
	sendEntry
	Entries             []sendEntry
	MaxNumberOfMessages int
	WaitTimeSeconds     int
}

func (r sqsRequest) size() (bytes int) {
	for _, entry := range r.Entries {
		bytes += len(entry.MessageBody)
	}
	return bytes
}

type sendEntry struct {
	ID, MessageBody, MessageGroupID, MessageDeduplicationID, ReceiptHandle string
	DelaySeconds                                                           int
}

type sqsResponse struct {
	QueueURL string `json:"QueueUrl,omitempty"`
	entryResult
	Successful []entryResult     `json:",omitempty"`
	Failed     []entryResult     `json:",omitempty"`
	Messages   []received        `json:",omitempty"`
	Attributes map[string]string `json:",omitempty"`
}

type entryResult struct {
	ID               string `json:"Id,omitempty"`
	MessageID        string `json:"MessageId,omitempty"`
	MD5OfMessageBody string `json:",omitempty"`
	Code             string `json:",omitempty"`
	Message          string `json:",omitempty"`
}

type received struct {
	MessageID                      string `json:"MessageId"`
	ReceiptHandle, Body, MD5OfBody string
	Attributes                     struct {
		ApproximateReceiveCount string
		MessageGroupID          string `json:"MessageGroupId,omitempty"`
	}
}

func (c *Cloud) queue(url string) *queue { return c.queues[path.Base(url)] }

func (c *Cloud) serveSQS(w http.ResponseWriter, r *http.Request, action string) {
	var request sqsRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		writeJSON(w, nil, refuse("SerializationException", "%v", err))
		return
	}
	// The shortest wait only makes SQS ask all its servers. There is one here, and sweeps come a second apart.
	giveUp := time.Now().Add(time.Duration(request.WaitTimeSeconds-1) * time.Second)
	for {
		response, refused := c.sqs(callerOf(r), action, request)
		if refused != nil || response.Messages != nil || !time.Now().Before(giveUp) {
			if refused != nil && legacyCodes[refused.Code] != "" {
				w.Header().Set("X-Amzn-Query-Error", "AWS.SimpleQueueService."+legacyCodes[refused.Code]+";Sender")
			}
			writeJSON(w, response, refused)
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-c.closed:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (c *Cloud) sqs(caller, action string, request sqsRequest) (response sqsResponse, refused *refusal) {
	c.mu.Lock()
	defer c.unlock()
	q := c.queue(cmp.Or(request.QueueURL, request.QueueName))
	// A batch needs the right of the single action.
	c.note(Access{
		Caller: caller, Action: "sqs:" + strings.TrimSuffix(action, "Batch"), Resource: QueueARN(path.Base(request.QueueURL)),
	})
	switch {
	case action == "CreateQueue":
		return c.createQueue(request)
	case q == nil:
		refused = refuse("QueueDoesNotExist", "The specified queue does not exist")
	case action == "GetQueueUrl":
		response.QueueURL = c.queueURL(q.name)
	case action == "GetQueueAttributes":
		response.Attributes = q.attributes(c.now())
	case strings.HasSuffix(action, "Batch") && len(request.Entries) == 0:
		refused = refuse("EmptyBatchRequest", "There should be at least one entry in the request")
	case len(request.Entries) > 10:
		refused = refuse("TooManyEntriesInBatchRequest", "Maximum number of entries per request are 10")
	case request.size() > 1<<20:
		refused = refuse("BatchRequestTooLong", "Batch requests cannot be longer than 1048576 bytes.")
	case action == "SendMessage":
		response.entryResult, refused = c.send(q, request.sendEntry)
	case action == "SendMessageBatch" && c.happens(Throttled):
		refused = refuse("RequestThrottled", "Request is throttled.")
	case action == "SendMessageBatch":
		response = c.sendBatch(q, request.Entries)
	case action == "ReceiveMessage":
		for _, m := range q.receive(cmp.Or(request.MaxNumberOfMessages, 1), c.now()) {
			r := received{MessageID: m.id, ReceiptHandle: m.receipt, Body: m.body, MD5OfBody: checksum(m.body)}
			r.Attributes.ApproximateReceiveCount, r.Attributes.MessageGroupID = strconv.Itoa(m.receives), m.group
			response.Messages = append(response.Messages, r)
		}
	case action == "DeleteMessageBatch":
		for _, entry := range request.Entries {
			q.remove(entry.ReceiptHandle)
			response.Successful = append(response.Successful, entryResult{ID: entry.ID})
		}
	default:
		refused = refuse("InvalidAction", "the lab has no %s", action)
	}
	return response, refused
}

func (c *Cloud) createQueue(request sqsRequest) (sqsResponse, *refusal) {
	seconds, err := strconv.Atoi(cmp.Or(request.Attributes.VisibilityTimeout, "30"))
	var redrive struct {
		DeadLetterTargetArn string
		MaxReceiveCount     int
	}
	if policy := request.Attributes.RedrivePolicy; err == nil && policy != "" {
		err = json.Unmarshal([]byte(policy), &redrive)
	}
	if err != nil {
		return sqsResponse{}, refuse("InvalidAttributeValue", "%v", err)
	}
	c.queues[request.QueueName] = &queue{
		name: request.QueueName, fifo: request.Attributes.FifoQueue == "true",
		visibility:  time.Duration(seconds) * time.Second,
		deadLetters: c.queues[strings.TrimPrefix(redrive.DeadLetterTargetArn, QueueARN(""))],
		maxReceives: redrive.MaxReceiveCount,
		sent:        map[string]time.Time{},
	}
	return sqsResponse{QueueURL: c.queueURL(request.QueueName)}, nil
}

func (c *Cloud) queueURL(name string) string { return c.url + "/" + Account + "/" + name }

func (q *queue) attributes(now time.Time) map[string]string {
	attributes := map[string]string{
		"QueueArn": QueueARN(q.name), "ApproximateNumberOfMessages": strconv.Itoa(len(q.deliverable(now))),
	}
	if q.deadLetters != nil {
		attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`,
			QueueARN(q.deadLetters.name), q.maxReceives)
	}
	return attributes
}

// QueueARN is the ARN of the account's queue of that name.
func QueueARN(name string) string { return ARN("sqs", name) }

func (c *Cloud) send(q *queue, entry sendEntry) (entryResult, *refusal) {
	before := q.accepted
	id, refused := q.send(entry, c.now())
	if q.accepted > before {
		c.jostle(q)
	}
	return entryResult{ID: entry.ID, MessageID: id, MD5OfMessageBody: checksum(entry.MessageBody)}, refused
}

func (c *Cloud) sendBatch(q *queue, entries []sendEntry) (response sqsResponse) {
	for _, entry := range entries {
		result, refused := entryResult{}, refuse("InternalError", "SendMessageBatch is failing")
		if !c.failing["SendMessageBatch"] && !c.happens(FailedEntry) {
			result, refused = c.send(q, entry)
		}
		if refused != nil {
			response.Failed = append(response.Failed, entryResult{ID: entry.ID, Code: refused.Code, Message: refused.Message})
		} else {
			response.Successful = append(response.Successful, result)
		}
	}
	return response
}

func checksum(body string) string { return fmt.Sprintf("%x", md5.Sum([]byte(body))) }
