package drain

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
)

// A ledger turns the passes over one node into a result for each pod.
type ledger map[types.UID]entry

type entry struct {
	Pod
	// surgeFailure is kept for the eviction that follows, which no longer knows the cause.
	surgeFailure string
}

func (l ledger) plan(planned evacuate.Planned) {
	l[planned.UID] = entry{Pod: Pod{Namespace: planned.Pod.Namespace, Name: planned.Pod.Name, Decision: planned.Action, Reason: planned.Reason}}
}

func (l ledger) record(statuses []evacuate.Status) {
	present := map[types.UID]bool{}
	for _, status := range statuses {
		present[status.UID] = true
		l[status.UID] = l[status.UID].after(status)
	}
	for uid, e := range l {
		if !present[uid] {
			l[uid] = e.gone()
		}
	}
}

func (l ledger) recordStops(statuses []evacuate.Status) {
	for _, status := range statuses {
		if !status.StopsBy.IsZero() {
			l[status.UID] = l[status.UID].after(status)
		}
	}
}

func (e entry) wasStopped() bool {
	return e.Result == Surged || e.Result == Evicted || e.Result == Deleted
}

func (e entry) after(status evacuate.Status) entry {
	e.Namespace, e.Name = status.Pod.Namespace, status.Pod.Name
	told := !status.StopsBy.IsZero()
	e.Stopping = told && status.Holds()
	reason := status.Reason
	switch {
	case e.wasStopped():
		return e
	case told && status.Replaced:
		e.Result = Surged
	case told && status.Verb == evacuate.Stop:
		e.Result, reason = Evicted, cmp.Or(e.surgeFailure, reason)
	case told && status.Verb == evacuate.Delete:
		e.Result, reason = Deleted, cmp.Or(e.surgeFailure, reason)
	case told, status.Verb == evacuate.Skip && e.IsLeft():
		e.Result = Ended
	case status.Verb == evacuate.Skip:
		e.Result = cmp.Or(e.Result, Ignored)
	case status.Released:
		e.Result = Released
	default:
		e.Result = Remaining
	}
	if status.Verb == evacuate.FallBack {
		e.surgeFailure = reason
	}
	if e.Reason = reason; status.Failure != "" {
		e.Reason = "could not " + string(status.Verb) + " it: " + status.Failure
	}
	return e
}

func (e entry) gone() entry {
	if e.Stopping = false; !e.wasStopped() && e.Result != Ignored && e.Result != Ended {
		e.Result, e.Reason = Ended, "it is gone"
	}
	return e
}

// keepReasons puts back what each remaining pod was waiting for, which settling has overwritten.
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
	slices.SortStableFunc(pods, func(a, b Pod) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	return pods
}
