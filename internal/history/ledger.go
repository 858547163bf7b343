package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// These keep a job, and a line of the log, within 256 KB.
const (
	// MaxWorkloads is the most pods that EKS advises for a node.
	MaxWorkloads = 250
	MaxVolumes   = 50
	maxReason    = 300
)

// A Ledger is a record in the making. It travels in a drain's job, and so is a stored format.
type Ledger []Entry

// An Entry is a Workload, and what its later pods depend on.
type Entry struct {
	Workload
	// ReadyNow is as of the last look, less the pods that have been stopped since. It is nil before the first.
	ReadyNow *int `json:"readyNow,omitempty"`
	// Waiting is what last kept one of its pods, and SurgeFailure why a surge was given up.
	Waiting      string `json:"waiting,omitempty"`
	SurgeFailure string `json:"surgeFailure,omitempty"`
}

// Open finds or adds the workload's entry, which is valid until the next call. A full ledger keeps no new one.
func (l *Ledger) Open(namespace, kind, name string) *Entry {
	wanted := Workload{Namespace: namespace, Kind: kind, Name: name}
	if i := slices.IndexFunc(*l, func(e Entry) bool { return e.is(wanted) }); i >= 0 {
		return &(*l)[i]
	}
	if len(*l) >= MaxWorkloads {
		return &Entry{Workload: wanted}
	}
	*l = append(*l, Entry{Workload: wanted})
	return &(*l)[len(*l)-1]
}

// Merge joins the ledgers of two jobs of one node.
func (l Ledger) Merge(other Ledger) Ledger {
	merged := mergeBy(l, other, func(a, b Entry) bool { return a.is(b.Workload) }, func(a, b Entry) Entry {
		if b.stopped() > a.stopped() {
			a, b = b, a
		}
		a.Workload = a.merge(b.Workload)
		return a
	})
	return merged[:min(len(merged), MaxWorkloads)]
}

// HasStops is whether the drain has stopped any pod.
func (l Ledger) HasStops() bool {
	return slices.ContainsFunc(l, func(e Entry) bool { return e.stopped() > 0 })
}

// Close fills in the record's workloads.
func (l Ledger) Close(r Record) Record {
	r.Version, r.Workloads, r.Truncated = Version, []Workload{}, len(l) >= MaxWorkloads
	for _, e := range l {
		if e.Left > 0 || e.Reason == "" {
			e.Reason = e.Waiting
		}
		r.Workloads = append(r.Workloads, e.Workload)
	}
	slices.SortFunc(r.Workloads, hurtFirst)
	return r
}

// Count notes how many pods are Ready, and how many were before any surge.
func (e *Entry) Count(ready, usual int) {
	if e.ReadyNow == nil {
		e.Ready, e.FewestReady = usual, usual
	}
	e.ReadyNow = &ready
}

// Wait notes what keeps a pod.
func (e *Entry) Wait(reason string) { e.Waiting = short(reason) }

// FallBack notes why a pod is to be evicted after all.
func (e *Entry) FallBack(reason string) { e.SurgeFailure = short(reason) }

// A Stop is one pod being told to.
type Stop struct {
	Pod    string
	At     time.Time
	Reason string
	// Risk is why requests may have failed although it was replaced.
	Risk string
	// Forced is whether its time was up, and Deleted whether it went past its budget.
	WasReady, Replaced, Forced, Deleted bool
}

// Stop counts the pod, and reports whether it is the workload's first to go with no replacement.
func (e *Entry) Stop(s Stop) (isFirstLoss bool) {
	isFirstLoss = !s.Replaced && e.Evicted+e.Deleted == 0
	end := Evicted
	if s.Replaced {
		end = Surged
	} else if s.Deleted {
		end = Deleted
	}
	e.note(s.Pod, end)
	e.RequestsAtRisk = cmp.Or(e.RequestsAtRisk, short(s.Risk))
	switch {
	case !isFirstLoss && e.Reason != "" && (s.Risk == "" || e.Evicted+e.Deleted > 0):
	case s.Forced && e.Waiting != "":
		e.Reason = short(e.Waiting + "; then " + s.Reason)
	case e.SurgeFailure != "" && !s.Replaced:
		e.Reason = e.SurgeFailure
	default:
		e.Reason = short(s.Reason)
	}
	if s.WasReady {
		e.lose(s)
	}
	return isFirstLoss
}

func (e *Entry) lose(s Stop) {
	if e.ReadyNow == nil {
		// Its time was up before its siblings could be read, so it is the only pod that is known.
		e.Count(1, 1)
	}
	if e.ReadyNow = new(max(0, *e.ReadyNow-1)); s.Replaced || *e.ReadyNow >= e.Ready {
		return
	}
	if e.FewestReady = min(e.FewestReady, *e.ReadyNow); !e.Dipped() {
		// A pod's own times have whole seconds too.
		e.ShortFrom = s.At.UTC().Truncate(time.Second)
	}
}

func short(reason string) string { return fmt.Sprintf("%.*s", maxReason, reason) }
