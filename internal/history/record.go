// Package history is the record of what a drain has seen, and its wording. It makes no call.
package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/rank"
)

// Version is that of a Record.
const Version = 1

// A record stands under LogKey in a line of the log. The lines of a drain that is under way have only the workloads
// that have changed. Most of them are routine, which matters only where the drain's last line does not tell all.
const (
	LogMessage      = "drain record"
	UnderWayMessage = "drain so far"
	RoutineMessage  = "drain progress"
	LogKey          = "record"
)

// A Record is a stored format, and the JSON of `lifeboat history`, `lifeboat drain` and notifications:
// add fields, but never rename one or change its meaning.
type Record struct {
	Version int `json:"version"`
	// ID is the same in each line that tells of one drain.
	ID       string `json:"id"`
	Cluster  string `json:"cluster"`
	Node     string `json:"node,omitempty"`
	Instance string `json:"instance,omitempty"`
	Group    string `json:"group,omitempty"`
	// Cause is as in `lifeboat status`.
	Cause string    `json:"cause"`
	Began time.Time `json:"began"`
	// A drain that is UnderWay has AsOf in place of Ended, and a Deadline if its machine goes regardless.
	Ended    time.Time `json:"ended,omitzero"`
	AsOf     time.Time `json:"asOf,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
	Outcome  Outcome   `json:"outcome"`
	Reason   string    `json:"reason"`
	// Workloads has those that were hurt first. With Truncated, the node had more than a record holds.
	Workloads []Workload `json:"workloads"`
	Truncated bool       `json:"truncated,omitempty"`
	// LostVolumes go with the machine. With VolumesUnknown, lifeboat could not look for any.
	LostVolumes    []Volume `json:"lostVolumes,omitempty"`
	VolumesUnknown bool     `json:"volumesUnknown,omitempty"`
	// MissedStart is whether pods may have left the node before lifeboat listed them.
	MissedStart bool `json:"missedStart,omitempty"`
	// Unknown says which workloads the record may lack. It follows from the other fields.
	Unknown string `json:"unknown,omitempty"`
}

// A Volume is a local one. Its claim and its pod are in the namespace, if it has them.
type Volume struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Claim     string `json:"claim,omitempty"`
	Pod       string `json:"pod,omitempty"`
}

// An Outcome is how a drain ended.
type Outcome string

// The outcomes.
const (
	Drained Outcome = "drained"
	// Incomplete: the machine went with pods on it, or pods were stopped for lack of time.
	Incomplete Outcome = "incomplete"
	// HeldUp: the machine stays for now, since a pod could not be moved.
	HeldUp Outcome = "held-up"
	// NoNode: the machine went, and the cluster had no Node for it.
	NoNode Outcome = "no-node"
	// Interrupted: something else ended it, such as a cancellation.
	Interrupted Outcome = "interrupted"
	// UnderWay: it has not ended.
	UnderWay Outcome = "under-way"
)

// LastHeard is the end of a drain that has one.
func (r Record) LastHeard() time.Time { return cmp.Or(r.Ended, r.AsOf) }

// HasTrouble is whether a workload was hurt or may have been, data was lost, or the drain did not finish as it should.
func (r Record) HasTrouble() bool {
	return r.Outcome == Incomplete || r.Outcome == HeldUp || len(r.LostVolumes) > 0 || r.Unknown != "" ||
		slices.ContainsFunc(r.Workloads, Workload.IsTroubled)
}

// IsOpen is whether the end of a dip has yet to be seen.
func (r Record) IsOpen() bool { return slices.ContainsFunc(r.Workloads, Workload.IsOpen) }

// AwaitsMeasurement is whether a workload was still short at the end of the drain, and is worth another look.
func (r Record) AwaitsMeasurement(now time.Time) bool {
	const watchDipsFor = 10 * time.Minute
	return r.IsOpen() && now.Sub(r.Ended) < watchDipsFor
}

// TellsAll is whether the routine lines of its drain can add nothing.
func (r Record) TellsAll() bool {
	return r.Outcome != UnderWay && r.Outcome != NoNode && r.Unknown == "" &&
		!slices.ContainsFunc(r.Workloads, func(w Workload) bool { return w.Unknown != "" || w.Ended > 0 })
}

// Abandoned is a record that was under way, and of whose end no account has come.
func (r Record) Abandoned() Record {
	r.Outcome, r.Reason = Interrupted, "lifeboat has no account of its end"
	r.Ended, r.AsOf, r.Deadline = r.AsOf, time.Time{}, time.Time{}
	r.Workloads = slices.Clone(r.Workloads)
	for i := range r.Workloads {
		r.Workloads[i].Warning = nil
	}
	return r.settled(time.Time{})
}

// settled works out what is unknown. The workloads had to be seen until the given time, or for ever if that is zero.
func (r Record) settled(until time.Time) Record {
	var missing []string
	if r.MissedStart {
		missing = append(missing, "workloads whose pods left the node before lifeboat listed them")
	}
	for i := range r.Workloads {
		w := &r.Workloads[i]
		if w.Unknown = w.Seen.gap(until); w.PreemptedOn != "" {
			missing = append(missing, "whatever a new pod of "+w.Title()+" preempted on "+w.PreemptedOn)
		}
	}
	if r.Unknown = ""; len(missing) > 0 {
		r.Unknown = short("it may lack " + strings.Join(missing, ", and "))
	}
	slices.SortFunc(r.Workloads, hurtFirst)
	return r
}

// settle asks nothing of a drain that is under way but that it has left no gap so far.
func (r Record) settle() Record { return r.settled(cmp.Or(r.Ended, r.Began)) }

func hurtFirst(a, b Workload) int {
	return cmp.Or(rank.TrueFirst(a.Warning != nil, b.Warning != nil), rank.TrueFirst(a.IsHurt(), b.IsHurt()),
		rank.TrueFirst(a.Unknown != "", b.Unknown != ""),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}
