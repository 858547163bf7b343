package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/rank"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// These bound a job, and a line of the log.
const (
	// MaxWorkloads is the most pods that EKS advises for a node.
	MaxWorkloads = 250
	MaxVolumes   = 50
	maxReason    = 300
)

// A Ledger is a record in the making. It travels in a drain's job, and so is a stored format.
type Ledger []Entry

// An Entry is a Workload, and what later looks at it depend on.
type Entry struct {
	Workload
	// Scope is a selector that picks its pods and maybe others, for as long as its own is not known.
	Scope string `json:"scope,omitempty"`
	// Here has its pods that the node still had in the last pass, and how each will have ended if the next misses it.
	Here map[string]End `json:"here,omitempty"`
	// Served are the pods that were Ready when it was met. The first look needs them.
	Served []string `json:"served,omitempty"`
	// ReadyNow and Revision are those of the last Count. ReadyNow is nil before the first.
	ReadyNow *int   `json:"readyNow,omitempty"`
	Revision uint64 `json:"revision,omitempty"`
	// Wants is nil unless it is known to want no more Ready pods than that.
	Wants *int `json:"wants,omitempty"`
	// Waiting is what last kept one of its pods, SurgeFailure why a surge was given up, and Loss how its dip began.
	Waiting      string `json:"waiting,omitempty"`
	SurgeFailure string `json:"surgeFailure,omitempty"`
	Loss         string `json:"loss,omitempty"`
	// IsMoved is false for a workload that the drain only watches, as another drainer evicts it.
	IsMoved bool `json:"moved,omitempty"`
	// Imperilled is since when it has had its Warning.
	Imperilled time.Time `json:"imperilled,omitzero"`
	// Preemptors are its new pods whose victims have been looked for.
	Preemptors []string `json:"preemptors,omitempty"`
}

// Open finds or adds the workload's entry, which is valid until the next call. A full ledger keeps no new one.
func (l *Ledger) Open(of Workload) *Entry {
	if i := slices.IndexFunc(*l, func(e Entry) bool { return e.is(of) }); i >= 0 {
		return &(*l)[i]
	}
	if len(*l) >= MaxWorkloads {
		return &Entry{Workload: of}
	}
	*l = append(*l, Entry{Workload: of})
	return &(*l)[len(*l)-1]
}

// Merge joins the ledgers of two jobs of one node.
func (l Ledger) Merge(other Ledger) Ledger {
	isSame := func(a, b Entry) bool { return a.is(b.Workload) }
	merged := mergeBy(slices.Clone(l), other, isSame, func(earlier, later Entry) Entry {
		// Only one that has had its first look can go on from there.
		if cmp.Or(rank.TrueFirst(later.ReadyNow != nil, earlier.ReadyNow != nil),
			earlier.Seen.End().Compare(later.Seen.End())) > 0 {
			earlier, later = later, earlier
		}
		if earlier.ReadyNow == nil && later.ReadyNow != nil {
			earlier.Seen = nil
		}
		later.Workload, later.IsMoved = earlier.merge(later.Workload), later.IsMoved || earlier.IsMoved
		later.Loss = cmp.Or(earlier.Loss, later.Loss)
		return later
	})
	return merged[:min(len(merged), MaxWorkloads)]
}

// HasStops is whether the drain has stopped any pod.
func (l Ledger) HasStops() bool {
	return slices.ContainsFunc(l, func(e Entry) bool { return e.stopped() > 0 })
}

// Close fills in the record's workloads. It leaves out those that were only watched, if nothing happened to them.
func (l Ledger) Close(r Record) Record {
	r.Version, r.Workloads, r.Truncated = Version, []Workload{}, len(l) >= MaxWorkloads
	for _, e := range l {
		switch {
		case e.Left > 0 && (e.Warning != nil || !e.Dipped() || e.Losses() > 0):
			e.Reason = e.Waiting
		case e.Dipped() && e.Losses() == 0:
			e.Reason = short(strings.TrimPrefix(e.Waiting+"; "+e.Loss, "; "))
		case e.Reason == "":
			e.Reason = e.Waiting
		}
		if e.IsOpen() {
			e.shortUntil(terms.Later(e.Seen.End(), r.AsOf), true)
		}
		if r.Outcome != UnderWay {
			e.Warning = nil
		}
		if e.IsMoved || e.Dipped() || e.stopped()+e.Ended+e.Preempted+e.Left > 0 {
			r.Workloads = append(r.Workloads, e.Workload)
		}
	}
	return r.settle()
}

// Meet notes a pod before anything is done to it. The workload has to be seen from the given time on.
func (e *Entry) Meet(pod string, serves bool, at time.Time) {
	if _, isKnown := e.Here[pod]; isKnown || e.Stopped[pod] != "" {
		return
	}
	e.Expect(pod, Ended)
	if e.ReadyNow != nil {
		return
	}
	if at = terms.Earlier(e.Seen.End(), at).UTC(); serves {
		e.Served = append(e.Served, pod)
	}
	e.Seen = Spans{{at, at}}
}

// Expect notes how a pod of the node will have ended, if something else stops it.
func (e *Entry) Expect(pod string, end End) {
	if e.Here == nil {
		e.Here = map[string]End{}
	}
	e.Here[pod] = end
}

// Miss counts a pod of the node that something else has stopped.
func (e *Entry) Miss(pod string) {
	e.note(pod, e.Here[pod])
	delete(e.Here, pod)
}

// Wait notes what keeps a pod.
func (e *Entry) Wait(reason string) { e.Waiting = short(reason) }

// FallBack notes why a pod is to be evicted after all.
func (e *Entry) FallBack(reason string) { e.SurgeFailure = short(reason) }

// Preempt counts a pod that has made way for one of the drain's replacements.
func (e *Entry) Preempt(pod, by string) {
	if delete(e.Here, pod); e.Losses() == 0 {
		e.Reason = short("its pod " + pod + " was preempted by " + by + ", which replaces a pod of the node")
	}
	e.note(pod, Preempted)
}

// A Stop is one pod being told to.
type Stop struct {
	Pod, Reason string
	// Risk is why requests may have failed although it was replaced.
	Risk string
	// Forced is whether its time was up, and Deleted whether it went past its budget.
	Replaced, Forced, Deleted bool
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
	delete(e.Here, s.Pod)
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
	return isFirstLoss
}

func short(reason string) string { return fmt.Sprintf("%.*s", maxReason, reason) }

// IsInPeril spares the receivers a warning of what mends itself, such as a budget's status that lags.
func (e Entry) IsInPeril(now time.Time) bool {
	const patience = 15 * time.Second
	return e.Warning != nil && now.Sub(e.Imperilled) >= patience
}
