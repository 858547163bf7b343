// Package deadline says when a pod is stopped whatever holds it, because its machine is about to go.
package deadline

import "time"

// A Notice is a warning that a machine goes. It is part of stored formats.
type Notice struct {
	// At is the time of the event, and not of its arrival.
	At       time.Time `json:"at"`
	Deadline time.Time `json:"deadline"`
}

// Earlier is the notice with the earlier deadline. A zero one is none.
func Earlier(a, b Notice) Notice {
	if a.Deadline.IsZero() || !b.Deadline.IsZero() && b.Deadline.Before(a.Deadline) {
		return b
	}
	return a
}

// Notices are all that one machine has had. With none, it stays.
type Notices []Notice

// Deadline is the earliest, or zero.
func (notices Notices) Deadline() time.Time { return notices.ForcedAt(0) }

// ForcedAt is when a pod that may take so long to stop is stopped, past its PodDisruptionBudget or its request to wait.
// That is never in the first half of a notice: a grace period is only an upper limit, and a budget is a need.
func (notices Notices) ForcedAt(toStop time.Duration) (earliest time.Time) {
	for _, n := range notices {
		secondHalf := max(0, n.Deadline.Sub(n.At)/2)
		if at := n.Deadline.Add(-min(toStop, secondHalf)); earliest.IsZero() || at.Before(earliest) {
			earliest = at
		}
	}
	return earliest
}
