package cloud

import (
	"slices"
	"time"

	"github.com/google/uuid"
)

const deduplicationWindow = 5 * time.Minute

type queue struct {
	name        string
	fifo        bool
	visibility  time.Duration
	deadLetters *queue
	maxReceives int

	messages []*message
	accepted int
	sent     map[string]time.Time
}

type message struct {
	id, body, group string
	receipt         string
	receives        int
	hiddenUntil     time.Time
}

func (q *queue) add(m *message) {
	q.messages = append(q.messages, m)
	q.accepted++
}

// send drops a FIFO queue's repeats in silence, as SQS does.
func (q *queue) send(entry sendEntry, now time.Time) (id string, _ *refusal) {
	id = uuid.NewString()
	switch {
	case len(entry.MessageBody) > 1<<20:
		return "", refuse("InvalidParameterValue", "Message must be shorter than 1048576 bytes")
	case !q.fifo:
	case entry.DelaySeconds != 0:
		return "", refuse("InvalidParameterValue", "DelaySeconds is not valid for this queue type")
	case entry.MessageGroupID == "":
		return "", refuse("MissingParameter", "The request must contain the parameter MessageGroupId")
	case entry.MessageDeduplicationID == "":
		return "", refuse("InvalidParameterValue",
			"The queue should either have ContentBasedDeduplication enabled or MessageDeduplicationId provided explicitly")
	case now.Sub(q.sent[entry.MessageDeduplicationID]) < deduplicationWindow:
		return id, nil
	default:
		q.sent[entry.MessageDeduplicationID] = now
	}
	q.add(&message{
		id: id, body: entry.MessageBody, group: entry.MessageGroupID,
		hiddenUntil: now.Add(time.Duration(entry.DelaySeconds) * time.Second),
	})
	return id, nil
}

func (q *queue) receive(limit int, now time.Time) []message {
	q.redrive(now)
	var batch []message
	for _, m := range q.deliverable(now) {
		if len(batch) == limit {
			break
		}
		m.receives++
		m.receipt, m.hiddenUntil = uuid.NewString(), now.Add(q.visibility)
		batch = append(batch, *m)
	}
	return batch
}

// deliverable lists the visible messages. A FIFO queue gives them group
// by group, and none of a group that has a message in flight.
func (q *queue) deliverable(now time.Time) []*message {
	hidden := func(m *message) bool { return now.Before(m.hiddenUntil) }
	if !q.fifo {
		return slices.DeleteFunc(slices.Clone(q.messages), hidden)
	}
	var order []string
	groups := map[string][]*message{}
	for _, m := range q.messages {
		if groups[m.group] == nil {
			order = append(order, m.group)
		}
		groups[m.group] = append(groups[m.group], m)
	}
	var visible []*message
	for _, group := range order {
		if !slices.ContainsFunc(groups[group], hidden) {
			visible = append(visible, groups[group]...)
		}
	}
	return visible
}

func (q *queue) redrive(now time.Time) {
	q.messages = slices.DeleteFunc(q.messages, func(m *message) bool {
		spent := q.deadLetters != nil && m.receives >= q.maxReceives && !now.Before(m.hiddenUntil)
		if spent {
			q.deadLetters.add(&message{id: m.id, body: m.body, group: m.group})
		}
		return spent
	})
}

// remove honours only a message's latest receipt. With an older one it succeeds, and the message stays.
func (q *queue) remove(receipt string) {
	q.messages = slices.DeleteFunc(q.messages, func(m *message) bool { return m.receipt == receipt })
}

// QueueState is a look into a queue that disturbs nothing.
type QueueState struct {
	// Bodies are the messages that it holds, in flight or not.
	Bodies []string
	// Accepted counts all that it has ever held.
	Accepted int
}

// Queue looks into the queue at a URL.
func (c *Cloud) Queue(url string) QueueState {
	c.mu.Lock()
	defer c.unlock()
	q := c.queue(url)
	state := QueueState{Accepted: q.accepted}
	for _, m := range q.messages {
		state.Bodies = append(state.Bodies, m.body)
	}
	return state
}

// DeleteQueue takes away the queue at a URL.
func (c *Cloud) DeleteQueue(url string) {
	c.mu.Lock()
	defer c.unlock()
	delete(c.queues, c.queue(url).name)
}

// Reveal ends the visibility timeout of a queue's messages early.
func (c *Cloud) Reveal(url string) { c.reveal(url, 0) }

// Forgive is Reveal, but the try does not count towards a dead letter.
func (c *Cloud) Forgive(url string) { c.reveal(url, 1) }

func (c *Cloud) reveal(url string, forgiven int) {
	c.mu.Lock()
	defer c.unlock()
	for _, m := range c.queue(url).messages {
		if c.now().Before(m.hiddenUntil) {
			m.hiddenUntil, m.receives = time.Time{}, max(0, m.receives-forgiven)
		}
	}
}
