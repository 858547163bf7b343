package drain

import (
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

func (h *Handler) laneOf(event events.SQSEvent) topology.Stage {
	if h.NormalQueue != "" && len(event.Records) > 0 &&
		strings.HasSuffix(event.Records[0].EventSourceARN, ":"+h.NormalQueue) {
		return topology.NormalDrain()
	}
	return topology.UrgentDrain()
}

// workFor is short if the batch is full of repeats, since more of them may be queued, and spot's notice behind those.
// Each such invocation still makes a pass, and leaves one message in place of many.
func workFor(lane topology.Stage, batch *job.Batch[job.Job]) time.Duration {
	// Two are usual: a hook's and spot's, or a successor and sweep's. New holds have no queue behind them.
	const usual = 2
	messages, isRepeated := 0, false
	for _, j := range batch.Jobs() {
		count := len(batch.Messages(j.Subject()))
		messages, isRepeated = messages+count, isRepeated || count > usual && !j.Held
	}
	if isRepeated && messages >= lane.BatchSize {
		return time.Second
	}
	return lane.Work
}

func (t *task) mustChangeLanes() bool {
	if t.lane == topology.NormalDrain() && t.Job.IsUrgent(time.Now()) {
		t.log.Info("moving to the urgent lane", "node", t.Job.Node)
		t.endsEarly.Store(true)
	}
	return t.endsEarly.Load()
}

// isOverruled is whether a job that this one has not merged with has the node on stricter terms.
// Any notice overrules a plan, and spot's overrules a hook. In the urgent lane those two merge.
func (t *task) isOverruled(node *corev1.Node) bool {
	terms, _ := mark.TermsOf(node)
	if !time.Now().Before(terms.Deadline) {
		return false
	}
	// A plan's cause is spot too, where the machine has outlived its notice. Only the notice itself is urgent.
	if t.Job.Planned {
		return terms.Urgent || terms.Cause == hookCause
	}
	return terms.Urgent && t.lane == topology.NormalDrain()
}

// giveWay ends a plan, which sweep queues again if the machine stays. A hook still has to be answered, so it joins
// spot's job.
func (t *task) giveWay() (finished bool) {
	t.log.Info("overruled", "node", t.Job.Node, "reason", "a more pressing notice has come for its instance")
	t.Job.Forced = time.Now()
	return t.Job.Planned
}
