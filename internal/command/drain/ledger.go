package drain

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// A ledger turns the passes over one node into a result for each pod.
type ledger map[types.UID]entry

type entry struct {
	Pod
	// surgeFailure is kept for the eviction that follows, which no longer knows the cause.
	surgeFailure string
}

func (l ledger) plan(planned plan.Planned) {
	pod, decision := planned.Pod, planned.Decision
	l[pod.UID] = entry{
		Pod: Pod{Namespace: pod.Namespace, Name: pod.Name, Decision: decision.Action, Reason: decision.Reason},
	}
}

func (l ledger) record(statuses []drain.Status) {
	present := map[types.UID]bool{}
	for _, status := range statuses {
		present[status.Pod.UID] = true
		l[status.Pod.UID] = l[status.Pod.UID].after(status)
	}
	for uid, e := range l {
		if !present[uid] {
			l[uid] = e.gone()
		}
	}
}

func (l ledger) recordStops(statuses []drain.Status) {
	for _, status := range statuses {
		if !status.StopsBy.IsZero() {
			l[status.Pod.UID] = l[status.Pod.UID].after(status)
		}
	}
}

func (e entry) wasStopped() bool {
	return e.Result == Surged || e.Result == Evicted || e.Result == Deleted
}

func (e entry) after(status drain.Status) entry {
	e.Namespace, e.Name = status.Pod.Namespace, status.Pod.Name
	told := !status.StopsBy.IsZero()
	e.Stopping = told && status.KeepsNodeBusy()
	reason := status.Reason
	switch {
	case e.wasStopped():
		return e
	case told && status.Replaced:
		e.Result = Surged
	case told && status.Verb == plan.Evict:
		e.Result, reason = Evicted, cmp.Or(e.surgeFailure, reason)
	case told && status.Verb == plan.Delete:
		e.Result, reason = Deleted, cmp.Or(e.surgeFailure, reason)
	case told, status.Verb == plan.Ignore && e.IsLeft():
		e.Result = Ended
	case status.Verb == plan.Ignore:
		e.Result = cmp.Or(e.Result, Ignored)
	case status.Released:
		e.Result = Released
	default:
		e.Result = Remaining
	}
	if status.Verb == plan.FallBack {
		e.surgeFailure = reason
	}
	e.Reason = reason
	if status.Failure != "" {
		e.Reason = "could not " + string(status.Verb) + " it: " + status.Failure
	}
	return e
}

func (e entry) gone() entry {
	e.Stopping = false
	if !e.wasStopped() && e.Result != Ignored && e.Result != Ended {
		e.Result, e.Reason = Ended, "it is gone"
	}
	return e
}

// keepReasons puts back what each remaining pod was waiting for, which undoing has overwritten.
func (l ledger) keepReasons(before ledger) {
	for uid, e := range l {
		if e.Result == Remaining && before[uid].IsLeft() {
			e.Reason = before[uid].Reason
			l[uid] = e
		}
	}
}

func (l ledger) pods() []Pod {
	pods := make([]Pod, 0, len(l))
	for _, uid := range slices.Sorted(maps.Keys(l)) {
		pods = append(pods, l[uid].Pod)
	}
	slices.SortStableFunc(pods, func(a, b Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return pods
}
