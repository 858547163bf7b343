// Package history is the record with which a drain ends, and its wording. It makes no call.
package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/rank"
)

// Version is that of a Record.
const Version = 1

// A record stands in a line of the log that has this message, under this key.
const (
	LogMessage = "drain record"
	LogKey     = "record"
)

// A Record is a stored format, and the JSON of `lifeboat history` and of notifications:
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
	Cause   string    `json:"cause"`
	Began   time.Time `json:"began"`
	Ended   time.Time `json:"ended"`
	Outcome Outcome   `json:"outcome"`
	Reason  string    `json:"reason"`
	// Workloads has those that were hurt first. With Truncated, the node had more than a record holds.
	Workloads []Workload `json:"workloads"`
	Truncated bool       `json:"truncated,omitempty"`
	// LostVolumes went with the machine. With VolumesUnknown, lifeboat could not look for any.
	LostVolumes    []Volume `json:"lostVolumes,omitempty"`
	VolumesUnknown bool     `json:"volumesUnknown,omitempty"`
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
)

// A Workload is what one drain did to one.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	UID       string `json:"uid,omitempty"`
	// Selector is empty for a kind that lifeboat does not read.
	Selector string `json:"selector,omitempty"`
	// These count its pods on the node.
	Surged  int    `json:"surged"`
	Evicted int    `json:"evicted"`
	Deleted int    `json:"deleted"`
	Left    int    `json:"left"`
	Reason  string `json:"reason"`
	// RequestsAtRisk is why a surged pod may still have been sent requests when it was told to stop.
	RequestsAtRisk string `json:"requestsAtRisk,omitempty"`
	// Stopped has the pods behind the first three, by name, so that two jobs' accounts add up.
	Stopped map[string]End `json:"stopped,omitempty"`
	// Ready counts its pods that were before the drain, and FewestReady those that were after any of its evictions.
	Ready       int `json:"ready"`
	FewestReady int `json:"fewestReady"`
	// ShortFrom is zero unless it had fewer. ShortSeconds is nil until that has been measured,
	// and with StillShort it is only how long that was watched.
	ShortFrom    time.Time `json:"shortFrom,omitzero"`
	ShortSeconds *int      `json:"shortSeconds,omitempty"`
	StillShort   bool      `json:"stillShort,omitempty"`
}

// An End is how a pod was stopped.
type End string

// The ends.
const (
	Surged  End = "surged"
	Evicted End = "evicted"
	Deleted End = "deleted"
)

// note leaves the map of any copy as it is.
func (w *Workload) note(pod string, end End) {
	stopped := map[string]End{pod: end}
	maps.Copy(stopped, w.Stopped)
	w.Stopped = stopped
	if count := map[End]*int{Surged: &w.Surged, Evicted: &w.Evicted, Deleted: &w.Deleted}[end]; count != nil {
		*count++
	}
}

func (w Workload) is(other Workload) bool {
	return w.Namespace == other.Namespace && w.Kind == other.Kind && w.Name == other.Name
}

// Dipped is whether it had fewer Ready pods than before.
func (w Workload) Dipped() bool { return !w.ShortFrom.IsZero() }

// IsHurt is whether its owner should hear of the drain.
func (w Workload) IsHurt() bool { return w.Dipped() || w.Deleted+w.Left > 0 }

// IsOpen is whether the end of its dip has yet to be seen. A pod with no controller never comes back.
func (w Workload) IsOpen() bool {
	return w.Dipped() && w.Kind != "Pod" && (w.ShortSeconds == nil || w.StillShort)
}

// Measured takes the times since which each of its pods has been Ready.
func (w Workload) Measured(readySince []time.Time, now time.Time) Workload {
	ended := now
	if w.StillShort = len(readySince) < w.Ready; !w.StillShort {
		ended = slices.SortedFunc(slices.Values(readySince), time.Time.Compare)[max(1, w.Ready)-1]
	}
	w.ShortSeconds = new(max(0, int(ended.Sub(w.ShortFrom).Seconds())))
	return w
}

// merge joins two accounts, either of which may be behind, or be that of a second job.
func (w Workload) merge(other Workload) Workload {
	if other.stopped() > w.stopped() {
		w, other = other, w
	}
	for pod, end := range other.Stopped {
		if _, isKnown := w.Stopped[pod]; !isKnown {
			w.note(pod, end)
		}
	}
	w.RequestsAtRisk = cmp.Or(w.RequestsAtRisk, other.RequestsAtRisk)
	if w.Left = min(w.Left, other.Left); other.Dipped() && !w.Dipped() {
		w.Reason, w.Ready, w.ShortFrom = other.Reason, other.Ready, other.ShortFrom
	}
	if other.Dipped() {
		w.FewestReady = min(w.FewestReady, other.FewestReady)
	}
	if w.IsOpen() && other.ShortSeconds != nil && (w.ShortSeconds == nil || !other.StillShort ||
		*other.ShortSeconds > *w.ShortSeconds) {
		w.ShortSeconds, w.StillShort = other.ShortSeconds, other.StillShort
	}
	return w
}

func (w Workload) stopped() int { return w.Surged + w.Evicted + w.Deleted }

// HasTrouble is whether a workload was hurt, data was lost, or the drain did not finish as it should.
func (r Record) HasTrouble() bool {
	return r.Outcome == Incomplete || r.Outcome == HeldUp || len(r.LostVolumes) > 0 ||
		slices.ContainsFunc(r.Workloads, Workload.IsHurt)
}

// IsOpen is whether the end of a dip has yet to be seen.
func (r Record) IsOpen() bool { return slices.ContainsFunc(r.Workloads, Workload.IsOpen) }

// Merge joins the lines of each drain, and puts the oldest drain first.
func Merge(lines []Record) []Record {
	merged, place := []Record{}, map[string]int{}
	for _, line := range lines {
		if i, known := place[line.ID]; known {
			merged[i] = merged[i].merge(line)
		} else {
			place[line.ID], merged = len(merged), append(merged, line)
		}
	}
	slices.SortStableFunc(merged, func(a, b Record) int {
		return cmp.Or(a.Began.Compare(b.Began), cmp.Compare(a.ID, b.ID))
	})
	return merged
}

// merge takes the ending from the job that saw the drain to its end.
func (r Record) merge(other Record) Record {
	if r.Outcome == Interrupted && other.Outcome != Interrupted || r.Outcome == Drained && other.Outcome == Incomplete {
		r, other = other, r
	}
	r.Workloads = mergeBy(r.Workloads, other.Workloads, Workload.is, Workload.merge)
	slices.SortFunc(r.Workloads, hurtFirst)
	return r
}

func mergeBy[T any](a, b []T, same func(T, T) bool, merge func(T, T) T) []T {
	merged := slices.Clone(a)
	for _, item := range b {
		if i := slices.IndexFunc(merged, func(known T) bool { return same(known, item) }); i >= 0 {
			merged[i] = merge(merged[i], item)
		} else {
			merged = append(merged, item)
		}
	}
	return merged
}

func hurtFirst(a, b Workload) int {
	return cmp.Or(rank.TrueFirst(a.IsHurt(), b.IsHurt()), cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}
