package terms

import "time"

// A Notice is a warning that a machine goes. It is part of stored formats.
type Notice struct {
	// At is the time of the event, and not of its arrival. Both times are as they would be with no pause,
	// so that a repeated event merges with the first.
	At       time.Time `json:"at"`
	Deadline time.Time `json:"deadline"`
	// Limit is when Auto Scaling ends a hook's action, heartbeats or not. With none, no pause delays the notice.
	Limit time.Time `json:"limit,omitzero"`
	// PausedSeconds sums the pauses that have ended, and PausedSince is the start of one that has not.
	PausedSeconds int       `json:"pausedSeconds,omitempty"`
	PausedSince   time.Time `json:"pausedSince,omitzero"`
}

// HookNotice counts from the event, since the time in the queue is lost.
func HookNotice(sent time.Time, drainTimeout, globalTimeout time.Duration) Notice {
	return Notice{At: sent, Deadline: sent.Add(min(drainTimeout, globalTimeout)), Limit: sent.Add(globalTimeout)}
}

// IsZero is true where there is no notice.
func (n Notice) IsZero() bool { return n.Deadline.IsZero() }

// Paused is how long its clock has stood still in all.
func (n Notice) Paused(now time.Time) time.Duration {
	paused := time.Duration(n.PausedSeconds) * time.Second
	if !n.PausedSince.IsZero() {
		paused += now.Sub(n.PausedSince)
	}
	return paused
}

// Pause stops a hook's clock, or starts it again.
func (n *Notice) Pause(isPaused bool, now time.Time) {
	switch {
	case n.Limit.IsZero():
	case isPaused:
		n.PausedSince = Earlier(n.PausedSince, now)
	default:
		n.PausedSeconds, n.PausedSince = int(n.Paused(now).Round(time.Second).Seconds()), time.Time{}
	}
}

func (n Notice) delayed(now time.Time) Notice {
	delay := max(0, min(n.Paused(now), n.Limit.Sub(n.Deadline)))
	return Notice{At: n.At.Add(delay), Deadline: n.Deadline.Add(delay)}
}

// merge takes the earlier of each time, and the pauses of the copy that has heard of more.
func (n Notice) merge(other Notice) Notice {
	n.At, n.Deadline, n.Limit = Earlier(n.At, other.At), Earlier(n.Deadline, other.Deadline), Earlier(n.Limit, other.Limit)
	if other.PausedSeconds > n.PausedSeconds {
		n.PausedSeconds, n.PausedSince = other.PausedSeconds, other.PausedSince
	} else if other.PausedSeconds == n.PausedSeconds {
		n.PausedSince = Earlier(n.PausedSince, other.PausedSince)
	}
	return n
}

// Notices are all that one machine has had, as they stand at one time. With none, it stays.
type Notices []Notice

// Deadline is the earliest, or zero.
func (notices Notices) Deadline() time.Time { return notices.ForcedAt(0) }

// ForcedAt is when a pod that may take so long to stop is stopped, past its PodDisruptionBudget or its request to wait.
// That is never in the first half of a notice: a grace period is only an upper limit, and a budget is a need.
func (notices Notices) ForcedAt(toStop time.Duration) (earliest time.Time) {
	for _, n := range notices {
		secondHalf := max(0, n.Deadline.Sub(n.At)/2)
		earliest = Earlier(earliest, n.Deadline.Add(-min(toStop, secondHalf)))
	}
	return earliest
}

// Earlier takes a zero time for none.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Later is the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
