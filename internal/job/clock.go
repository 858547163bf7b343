package job

import (
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	"github.com/lifeboat-k8s/lifeboat/internal/deadline"
)

// A HookClock is a hook's notice, which a pause holds back.
type HookClock struct {
	// Notice is as it would be with no pause, so that a repeated event merges with it.
	deadline.Notice
	// Limit is when Auto Scaling ends the action, heartbeats or not.
	Limit time.Time `json:"limit"`
	// PausedSeconds sums the pauses that have ended, and PausedSince is the start of one that has not.
	PausedSeconds int       `json:"pausedSeconds,omitempty"`
	PausedSince   time.Time `json:"pausedSince,omitzero"`
}

// NewHookClock counts from the event, since the time in the queue is lost.
func NewHookClock(sent time.Time, drainTimeout, globalTimeout time.Duration) HookClock {
	return HookClock{
		Notice: deadline.Notice{At: sent, Deadline: sent.Add(min(drainTimeout, globalTimeout))},
		Limit:  sent.Add(globalTimeout),
	}
}

// Paused is how long the clock has stood still in all.
func (c HookClock) Paused(now time.Time) time.Duration {
	paused := time.Duration(c.PausedSeconds) * time.Second
	if !c.PausedSince.IsZero() {
		paused += now.Sub(c.PausedSince)
	}
	return paused
}

func (c HookClock) notice(now time.Time) deadline.Notice {
	delay := max(0, min(c.Paused(now), c.Limit.Sub(c.Deadline)))
	return deadline.Notice{At: c.At.Add(delay), Deadline: c.Deadline.Add(delay)}
}

func (c HookClock) merge(other HookClock) HookClock {
	merged := c
	if other.PausedSeconds > c.PausedSeconds ||
		other.PausedSeconds == c.PausedSeconds && earlier(c.PausedSince, other.PausedSince) != c.PausedSince {
		merged = other
	}
	merged.Notice, merged.Limit = deadline.Earlier(c.Notice, other.Notice), earlier(c.Limit, other.Limit)
	return merged
}

// Notices are the job's, as they stand at the given time. A planned one has none.
func (j Job) Notices(now time.Time) (notices deadline.Notices) {
	for _, n := range []deadline.Notice{j.Reclaim, j.HookClock.notice(now)} {
		if !n.Deadline.IsZero() {
			notices = append(notices, n)
		}
	}
	return notices
}

// Tick stops a hook's clock while the job is paused, and moves the deadline on accordingly. Nothing stops spot's.
func (j *Job) Tick(now time.Time) {
	switch c := &j.HookClock; {
	case c.Deadline.IsZero():
		return
	case j.Paused && c.PausedSince.IsZero():
		c.PausedSince = now
	case !j.Paused && !c.PausedSince.IsZero():
		c.PausedSeconds, c.PausedSince = int(c.Paused(now).Round(time.Second).Seconds()), time.Time{}
	}
	if j.HookClock.Paused(now) > 0 {
		j.Deadline = later(j.Deadline, j.Notices(now).Deadline())
		j.Expires = later(j.Expires, j.Deadline.Add(lifetime))
	}
}

// withNotices gives a job that has only a deadline, as the first release wrote it, the notice behind that.
func (j Job) withNotices() Job {
	switch {
	case j.Planned, !j.Reclaim.Deadline.IsZero(), !j.HookClock.Deadline.IsZero():
	case j.Spot:
		j.Reclaim = deadline.Notice{At: j.Deadline.Add(-notice.SpotWarning), Deadline: j.Deadline}
	default:
		limit := j.Began.Add(GlobalTimeout(time.Duration(j.Hook.TimeoutSeconds) * time.Second))
		j.HookClock = HookClock{Notice: deadline.Notice{At: j.Began, Deadline: j.Deadline}, Limit: later(limit, j.Deadline)}
	}
	return j
}

// earlier takes a zero time for none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
