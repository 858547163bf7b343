package job

// A Message is anything that lifeboat queues.
type Message interface {
	// Subject is the instance that it is about, or else the node.
	Subject() string
	// MessageGroup is the same for jobs that a FIFO queue must not hand to two invocations at once.
	MessageGroup() string
	// Encode writes a message body.
	Encode() (string, error)
}

// Queued is a job of any function.
type Queued[J any] interface {
	Message
	// Merge joins two jobs of one instance.
	Merge(J) J
}

// A Batch is the jobs of one invocation, one per instance, and the messages that they came from.
type Batch[J Queued[J]] struct {
	jobs     []J
	position map[string]int
	messages map[string][]string
}

// Add merges a job into the batch.
func (b *Batch[J]) Add(j J, messageID string) {
	if b.position == nil {
		b.position, b.messages = map[string]int{}, map[string][]string{}
	}
	b.messages[j.Subject()] = append(b.messages[j.Subject()], messageID)
	if i, ok := b.position[j.Subject()]; ok {
		b.jobs[i] = b.jobs[i].Merge(j)
		return
	}
	b.position[j.Subject()] = len(b.jobs)
	b.jobs = append(b.jobs, j)
}

// Jobs lists the jobs in the order in which their instances first appeared.
func (b *Batch[J]) Jobs() []J { return b.jobs }

// Messages lists the messages that must come again if the instance's job is lost.
func (b *Batch[J]) Messages(instance string) []string { return b.messages[instance] }
