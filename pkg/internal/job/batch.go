package job

// A Batch is the jobs of one invocation, one per instance, and the messages that they came from.
type Batch struct {
	jobs     []Job
	position map[string]int
	messages map[string][]string
}

// Add merges a job into the batch.
func (b *Batch) Add(j Job, messageID string) {
	if b.position == nil {
		b.position, b.messages = map[string]int{}, map[string][]string{}
	}
	b.messages[j.Instance] = append(b.messages[j.Instance], messageID)
	if i, ok := b.position[j.Instance]; ok {
		b.jobs[i] = Merge(b.jobs[i], j)
		return
	}
	b.position[j.Instance] = len(b.jobs)
	b.jobs = append(b.jobs, j)
}

// Jobs lists the jobs in the order in which their instances first appeared.
func (b *Batch) Jobs() []Job { return b.jobs }

// Messages lists the messages that must come again if the instance's job is lost.
func (b *Batch) Messages(instance string) []string { return b.messages[instance] }
