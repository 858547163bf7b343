package history

import (
	"maps"
	"slices"
	"time"
)

// A Workload is what one drain saw of one.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	UID       string `json:"uid,omitempty"`
	// Selector is empty for a kind that lifeboat does not read.
	Selector string `json:"selector,omitempty"`
	// These count its pods on the node, and Preempted those that made way for the drain's replacements elsewhere.
	Surged    int    `json:"surged"`
	Evicted   int    `json:"evicted"`
	Deleted   int    `json:"deleted"`
	Ended     int    `json:"ended,omitempty"`
	Preempted int    `json:"preempted,omitempty"`
	Left      int    `json:"left"`
	Reason    string `json:"reason"`
	// RequestsAtRisk is why a surged pod may still have been sent requests when it was told to stop.
	RequestsAtRisk string `json:"requestsAtRisk,omitempty"`
	// Stopped has the pods behind those counts, by name, so that two jobs' accounts add up.
	Stopped map[string]End `json:"stopped,omitempty"`
	// Ready counts its pods that were before the drain, or that it still wants. FewestReady is the fewest that were seen.
	Ready       int `json:"ready"`
	FewestReady int `json:"fewestReady"`
	// ShortFrom is zero unless it had fewer. With StillShort, ShortSeconds is only how long that was watched.
	ShortFrom    time.Time `json:"shortFrom,omitzero"`
	ShortSeconds *int      `json:"shortSeconds,omitempty"`
	StillShort   bool      `json:"stillShort,omitempty"`
	// Seen are the times for which FewestReady holds, and Unknown puts the rest into words.
	Seen    Spans  `json:"seen,omitempty"`
	Unknown string `json:"unknown,omitempty"`
	// PreemptedOn is a node on which one of its new pods has preempted a pod that lifeboat did not get to see.
	PreemptedOn string   `json:"preemptedOn,omitempty"`
	Warning     *Warning `json:"warning,omitempty"`
}

// A Warning says that a pod will be stopped with no replacement, or past its budget, unless someone acts.
type Warning struct {
	Pod     string    `json:"pod"`
	StopsAt time.Time `json:"stopsAt"`
	Remedy  string    `json:"remedy"`
}

// An End is how a pod was stopped.
type End string

// The ends.
const (
	Surged  End = "surged"
	Evicted End = "evicted"
	Deleted End = "deleted"
	// Ended: the drain did not see itself stop the pod.
	Ended     End = "ended"
	Preempted End = "preempted"
)

// note counts a pod once, and takes the word of whoever has stopped it. It leaves the map of any copy as it is.
func (w *Workload) note(pod string, end End) {
	known, isKnown := w.Stopped[pod]
	if isKnown && known != Ended {
		return
	}
	stopped := map[string]End{}
	maps.Copy(stopped, w.Stopped)
	w.Stopped, stopped[pod] = stopped, end
	counts := map[End]*int{
		Surged: &w.Surged, Evicted: &w.Evicted, Deleted: &w.Deleted, Ended: &w.Ended, Preempted: &w.Preempted,
	}
	if isKnown {
		w.Ended--
	}
	if counts[end] != nil {
		*counts[end]++
	}
}

func (w Workload) is(other Workload) bool {
	return w.Name == other.Name && w.Namespace == other.Namespace && w.Kind == other.Kind
}

func (w Workload) stopped() int { return w.Surged + w.Evicted + w.Deleted }

// Losses counts the pods that the drain is known to have cost it.
func (w Workload) Losses() int { return w.Evicted + w.Deleted + w.Preempted }

// Dipped is whether it had fewer Ready pods than before.
func (w Workload) Dipped() bool { return !w.ShortFrom.IsZero() }

// IsHurt is whether its owner should hear of the drain.
func (w Workload) IsHurt() bool { return w.Dipped() || w.Deleted+w.Preempted+w.Left > 0 }

// IsTroubled is also true if that cannot be told.
func (w Workload) IsTroubled() bool { return w.IsHurt() || w.Unknown != "" }

// IsOpen is whether the end of its dip has yet to be seen. A pod with no controller never comes back.
func (w Workload) IsOpen() bool {
	return w.Dipped() && w.Kind != "Pod" && (w.ShortSeconds == nil || w.StillShort)
}

// Measured takes the times since which each of its pods has been Ready.
func (w Workload) Measured(readySince []time.Time, now time.Time) Workload {
	ended, isShort := now, len(readySince) < w.Ready
	if !isShort {
		ended = slices.SortedFunc(slices.Values(readySince), time.Time.Compare)[max(1, w.Ready)-1]
	}
	w.FewestReady = min(w.FewestReady, len(readySince))
	w.shortUntil(ended, isShort)
	return w
}

func (w *Workload) shortUntil(at time.Time, isStillShort bool) {
	w.ShortSeconds, w.StillShort = new(max(0, int(at.Sub(w.ShortFrom).Seconds()))), isStillShort
}
