package drain

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// A loss is a workload whose first pod has just been stopped with no replacement.
type loss struct {
	workload corev1.ObjectReference
	reason   string
}

// keepLedger notes in the job what a pass has done to each workload.
func (d *Drain) keepLedger(ctx context.Context, attempts []*attempt) {
	var losses []loss
	for i := range d.Job.Ledger {
		d.Job.Ledger[i].Left = 0
	}
	counted := map[corev1.ObjectReference]bool{}
	for _, a := range attempts {
		s := a.status
		if s.StopsWithMachine || s.Verb == plan.Ignore {
			continue
		}
		workload := plan.WorkloadOf(s.Pod)
		entry := d.Job.Ledger.Open(workload.Namespace, workload.Kind, workload.Name)
		entry.UID = cmp.Or(entry.UID, string(workload.UID))
		if workload.UID = ""; !counted[workload] {
			counted[workload] = count(entry, a.planned)
		}
		if d.account(entry, s) && workload.Kind != "Pod" {
			workload.UID = types.UID(entry.UID)
			losses = append(losses, loss{workload, entry.Reason})
		}
	}
	// The Events of a pod are hard to find once it has gone.
	parallel.Each(losses, podsAtOnce, func(l loss) {
		d.recorder().RecordOn(ctx, l.workload, kube.NotSurged,
			fmt.Sprintf("Node %s is being drained. A pod was stopped before it was replaced: %s", d.Job.Node, l.reason))
	})
}

// count reports whether the step's workload had been read.
func count(entry *history.Entry, step plan.Step) bool {
	standing, isRead := step.Standing()
	if !isRead {
		return false
	}
	if entry.ReadyNow == nil && standing.Selector.Size() > 0 {
		entry.Selector = metav1.FormatLabelSelector(standing.Selector)
	}
	entry.UID = string(standing.Workload.UID)
	entry.Count(standing.Ready, standing.Usual)
	return true
}

func (d *Drain) account(entry *history.Entry, s Status) (isFirstLoss bool) {
	// The drainer whose hold has ended evicts the pod at its next try.
	if s.Metric() != "" || s.Verb == plan.EndHold && s.Failure == "" {
		_, wasReady := plan.ReadySince(s.Pod)
		return entry.Stop(history.Stop{
			Pod: s.Pod.Name, At: d.now(), Reason: s.Reason, WasReady: wasReady,
			Replaced: s.Replaced, Forced: s.Forced, Deleted: s.Verb == plan.Delete, Risk: s.Risk,
		})
	}
	if s.StopsBy.IsZero() {
		entry.Left++
	}
	switch {
	case s.Verb == plan.FallBack:
		entry.FallBack(s.Reason)
	case entry.Waiting == "", s.StopsBy.IsZero() && (s.Verb != plan.Wait || s.Released):
		entry.Wait(cmp.Or(s.Failure, s.Reason))
	}
	return false
}
