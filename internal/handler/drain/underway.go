package drain

import (
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
)

// A standing is as much of a workload as is worth a line of the log when it changes.
type standing struct {
	pods, unknown, preemptedOn string
	fewestReady                int
	isShort                    bool
	warning                    history.Warning
}

func standingOf(w history.Workload) standing {
	return standing{w.Pods(), w.Unknown, w.PreemptedOn, w.FewestReady, w.IsOpen(), ptr.Deref(w.Warning, history.Warning{})}
}

func (t *task) soFar() history.Record {
	r := t.Account(t.cause, history.UnderWay, "", time.Now())
	if !t.Terms().Replaces {
		r.LostVolumes = t.Job.LocalVolumes
	}
	return r
}

// news leaves in the record the workloads that the log does not have as they stand, and takes them for logged.
func (t *task) news() (_ history.Record, hasWorkloads bool) {
	r := t.soFar()
	hasWorkloads = len(r.Workloads) > 0
	r.Workloads = slices.DeleteFunc(r.Workloads, func(w history.Workload) bool {
		was := t.logged[w.Title()]
		t.logged[w.Title()] = standingOf(w)
		return was == standingOf(w)
	})
	return r, hasWorkloads
}

// logSoFar has `lifeboat history` show the drain, and keeps a crash from erasing what has been seen.
// Each invocation ends with a line, which shows that the drain goes on.
func (t *task) logSoFar(isLast bool) {
	r, hasWorkloads := t.news()
	routine, isHarmed := r, func(w history.Workload) bool { return w.Dipped() || w.Preempted > 0 || w.PreemptedOn != "" }
	if routine.Workloads = slices.DeleteFunc(slices.Clone(r.Workloads), isHarmed); len(routine.Workloads) > 0 {
		t.log.Info(history.RoutineMessage, "node", t.Job.Node, history.LogKey, routine)
	}
	r.Workloads = slices.DeleteFunc(r.Workloads, func(w history.Workload) bool { return !isHarmed(w) })
	if len(r.Workloads) > 0 || hasWorkloads && isLast {
		t.log.Info(history.UnderWayMessage, "node", t.Job.Node, history.LogKey, r)
	}
}

// warn tells every receiver, once, of each workload and volume that will be lost unless someone acts.
// After a failure it waits for the next review.
func (t *task) warn(ctx context.Context) {
	j := t.Job
	if t.warningFailedAt == t.heeded || t.Node == nil || len(t.Config.Receivers) == 0 {
		return
	}
	isNew := func(name string) bool { return !mark.IsWarnedOf(t.Node, name) }
	isDue := func(e history.Entry) bool { return e.IsInPeril(time.Now()) && isNew(e.Title()) }
	losesVolume := !t.Terms().Replaces && len(j.LocalVolumes) > 0 && isNew(j.LocalVolumes[0].Name)
	if !losesVolume && !slices.ContainsFunc(j.Ledger, isDue) {
		return
	}
	r, names := t.soFar(), []string{}
	if losesVolume {
		names = append(names, j.LocalVolumes[0].Name)
	} else {
		r.LostVolumes = nil
	}
	r.Workloads = slices.DeleteFunc(r.Workloads, func(w history.Workload) bool {
		return w.Warning == nil || !isNew(w.Title())
	})
	for _, w := range r.Workloads {
		names = append(names, w.Title())
	}
	var errands []history.Errand
	for _, receiver := range t.Config.Receivers {
		errands = append(errands, history.Errand{Receiver: receiver.Key(), Record: r})
	}
	// In this order a crash can only repeat it, and the queue drops a repetition.
	if !t.passOn(ctx, errands, reviewTimeout) || t.NoteWarned(ctx, names) != nil {
		t.warningFailedAt = t.heeded
	}
}
