package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// A loss is a workload whose first pod has just been stopped with no replacement.
type loss struct {
	workload corev1.ObjectReference
	reason   string
}

// meet notes the node's pods before a pass does anything to them, and counts those that something else has stopped.
func (d *Drain) meet(pods []*corev1.Pod) {
	j, listed := d.Job, map[types.NamespacedName]*corev1.Pod{}
	for _, pod := range pods {
		listed[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = pod
	}
	pods = slices.DeleteFunc(slices.Clone(pods), d.Policy.Ignores)
	snapshot.Meet(&j.Ledger, pods, d.now(), d.now())
	for i := range j.Ledger {
		e := &j.Ledger[i]
		for name := range e.Here {
			switch pod := listed[types.NamespacedName{Namespace: e.Namespace, Name: name}]; {
			case pod == nil || pod.DeletionTimestamp != nil:
				e.Miss(name)
			case plan.IsFinished(pod):
				delete(e.Here, name)
			}
		}
	}
	isNews, order := false, d.order()
	for _, pod := range pods {
		if order.Moves(pod) {
			e := snapshot.EntryOf(&j.Ledger, pod)
			isNews, e.IsMoved = isNews || !e.IsMoved && len(j.Ledger) < history.MaxWorkloads, true
		}
	}
	if isNews && j.Cluster != "" {
		d.logWorkloads()
	}
}

// logWorkloads comes before their first steps, so that no crash leaves one out of the functions' history.
func (d *Drain) logWorkloads() {
	r := d.Account(d.Terms().Cause, history.UnderWay, "", d.now())
	d.log().Info(history.RoutineMessage, history.LogKey, r)
	r.Workloads = []history.Workload{}
	d.log().Info(history.UnderWayMessage, history.LogKey, r)
}

// keepLedger notes in the job what a pass has done to each workload.
func (d *Drain) keepLedger(ctx context.Context, attempts []*attempt) {
	var losses []loss
	for i := range d.Job.Ledger {
		d.Job.Ledger[i].Left, d.Job.Ledger[i].Warning = 0, nil
	}
	read := sets.New[corev1.ObjectReference]()
	for _, a := range attempts {
		s := a.status
		if s.StopsWithMachine || s.Verb == plan.Ignore || s.Pod.DeletionTimestamp != nil {
			continue
		}
		workload, entry := plan.WorkloadOf(s.Pod), snapshot.EntryOf(&d.Job.Ledger, s.Pod)
		if workload.UID = ""; !read.Has(workload) && describe(entry, a.planned) {
			read.Insert(workload)
		}
		if d.account(entry, a) && workload.Kind != "Pod" {
			workload.UID = types.UID(entry.UID)
			losses = append(losses, loss{workload, entry.Reason})
		}
	}
	for i := range d.Job.Ledger {
		e := &d.Job.Ledger[i]
		e.Imperilled = since(e.Imperilled, e.Warning != nil, d.now())
	}
	// The Events of a pod are hard to find once it has gone.
	parallel.Each(losses, podsAtOnce, func(l loss) {
		d.recorder().RecordOn(ctx, l.workload, kube.NotSurged,
			fmt.Sprintf("Node %s is being drained. A pod was stopped before it was replaced: %s", d.Job.Node, l.reason))
	})
}

// describe reports whether the step's workload had been read.
func describe(entry *history.Entry, step plan.Step) bool {
	standing, isRead := step.Standing()
	if !isRead {
		return false
	}
	if entry.Selector == "" && standing.Selector.Size() > 0 {
		entry.Selector, entry.Scope = metav1.FormatLabelSelector(standing.Selector), ""
	}
	if entry.UID = string(standing.Workload.UID); standing.Replicas != nil {
		entry.Want(int(*standing.Replicas))
	}
	if entry.ReadyNow == nil && standing.Usual < standing.Ready {
		// Another node's surge has added a pod.
		entry.Want(standing.Usual)
	}
	return true
}

func (d *Drain) account(entry *history.Entry, a *attempt) (isFirstLoss bool) {
	s := a.status
	// The drainer whose hold has ended evicts the pod at its next try.
	if s.Metric() != "" || s.Verb == plan.EndHold && s.Failure == "" {
		return entry.Stop(history.Stop{
			Pod: s.Pod.Name, Reason: s.Reason, Risk: s.Risk,
			Replaced: s.Replaced, Forced: s.Forced, Deleted: s.Verb == plan.Delete,
		})
	}
	if !s.StopsBy.IsZero() {
		return false
	}
	entry.Left++
	if end := history.Ended; entry.Here[s.Pod.Name] != "" {
		if s.Replaced {
			end = history.Surged
		}
		entry.Expect(s.Pod.Name, end)
	}
	switch peril := a.planned.Peril(s.Failure != ""); {
	case s.Verb == plan.FallBack:
		entry.FallBack(s.Reason)
	case entry.Warning != nil && (peril.At.IsZero() || !peril.At.Before(entry.Warning.StopsAt)):
	case !peril.At.IsZero():
		entry.Warning = &history.Warning{Pod: s.Pod.Name, StopsAt: peril.At.UTC().Truncate(time.Second), Remedy: peril.Remedy}
		fallthrough
	case entry.Waiting == "", s.Verb != plan.Wait || s.Released:
		entry.Wait(cmp.Or(s.Failure, s.Reason))
	}
	return false
}
