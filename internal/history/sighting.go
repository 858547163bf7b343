package history

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"
)

// A Sighting is what one list has shown of a workload's pods, and the watch that followed it.
type Sighting struct {
	Listed []Pod
	// Counts begins with that of the list.
	Counts []Count
}

// A Count is of Ready pods. A watch shows each change in the order in which it was stored.
type Count struct {
	At    time.Time
	Ready int
	// Revision is the latest resourceVersion among the workload's pods.
	Revision uint64
	// Loss says what has become of a pod, if the count has fallen. With Finishes, that has run to its end.
	Loss     string
	Finishes bool
}

// A Pod is what its own timestamps say of one. They are cut to whole seconds.
type Pod struct {
	Name     string
	Revision uint64
	State    State
	Created  time.Time
	// Since is when it came into its state.
	Since time.Time
}

// A State is a pod's, as far as a count depends on it.
type State int

// The states. A pod that is Stopping or Withdrawn has served until then.
const (
	Unready State = iota
	Ready
	Stopping
	Withdrawn
	Finished
)

// After is the entry once it has taken in sightings, of which all but the last have ended.
// Taking in the same ones again changes nothing.
func (e Entry) After(sightings ...Sighting) Entry {
	for i, s := range sightings {
		if i == len(sightings)-1 || s.Counts[len(s.Counts)-1].At.After(e.Seen.End()) {
			e.see(s)
		}
	}
	return e
}

func (e *Entry) see(s Sighting) {
	counts, seenUntil := s.Counts, e.Seen.End()
	if counts[0].At.After(seenUntil) {
		e.bridge(s.Listed, counts[0])
	} else {
		for len(counts) > 1 && counts[1].At.Before(seenUntil) {
			counts = counts[1:]
		}
		if e.ReadyNow == nil {
			e.begin(counts[0].Ready)
		}
	}
	for _, count := range counts {
		e.count(count)
	}
	e.SeeUntil(counts[len(counts)-1].At)
}

// Alone is After for a pod that has no controller, of which the node's own list has said all.
func (e Entry) Alone(now time.Time) Entry {
	if e.ReadyNow == nil {
		e.begin(len(e.Served))
	}
	hasFinished := len(e.Here)+len(e.Stopped) == 0
	e.count(Count{At: now, Ready: min(e.Ready, len(e.Here)), Finishes: hasFinished, Loss: "it is gone"})
	e.SeeUntil(now)
	return e
}

// SeeUntil notes that the last count still held at that time.
func (e *Entry) SeeUntil(at time.Time) { e.Seen = e.Seen.with(Span{cmp.Or(e.Seen.End(), at), at}) }

// Want lowers the count below which the workload is short, as when it has been scaled down.
func (e *Entry) Want(pods int) {
	if e.Wants = new(min(pods, ptr.Deref(e.Wants, pods))); !e.Dipped() {
		e.Ready = e.whole()
		e.FewestReady = e.Ready
	}
}

func (e Entry) whole() int { return min(e.Ready, ptr.Deref(e.Wants, e.Ready)) }

func (e *Entry) begin(ready int) {
	e.Ready = min(ready, ptr.Deref(e.Wants, ready))
	e.FewestReady, e.ReadyNow, e.Served = e.Ready, &ready, nil
}

func (e *Entry) count(c Count) {
	if e.ReadyNow, e.Revision = &c.Ready, c.Revision; c.Finishes {
		e.Want(c.Ready)
	}
	switch {
	case c.Ready < e.whole():
		if !e.Dipped() {
			e.ShortFrom, e.Loss = c.At.UTC().Truncate(time.Second), short(cmp.Or(c.Loss, unseenLoss))
		}
		e.FewestReady, e.ShortSeconds, e.StillShort = min(e.FewestReady, c.Ready), nil, false
	case e.IsOpen():
		e.shortUntil(c.At, false)
	}
}

const unseenLoss = "it lost a Ready pod while lifeboat was not watching"
