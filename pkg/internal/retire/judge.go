package retire

import (
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
)

const (
	// registrationWait gives an instance that was still booting the time to become a Node.
	registrationWait = 30 * time.Second
	// bindingWait catches pods that the scheduler had already placed when the node was cordoned.
	bindingWait = 3 * time.Second
)

// A sighting is what one pass found.
type sighting struct {
	// at is when the pass began.
	at       time.Time
	noNode   bool
	holdouts []evacuate.Holdout
	err      error
}

type outcome string

const (
	unfinished outcome = ""
	empty      outcome = "the node is empty"
	nodeless   outcome = "the instance has no node"
	outOfTime  outcome = "the deadline has passed"
)

// judge says whether the machine may go. An error never means "no node" or "empty".
func judge(j job.Job, seen sighting, now time.Time) outcome {
	overdue := !seen.at.Before(j.Deadline)
	switch {
	case seen.err != nil:
	case seen.noNode && (j.Node != "" || seen.at.Sub(j.Began) >= registrationWait):
		return nodeless
	case !seen.noNode && len(seen.holdouts) == 0 && (overdue || seen.at.Sub(j.Cordoned) >= bindingWait):
		return empty
	}
	stopping := slices.ContainsFunc(seen.holdouts, func(h evacuate.Holdout) bool {
		return now.Before(h.StopsBy) && !h.StopsBy.After(j.Cutoff())
	})
	if overdue && !stopping {
		return outOfTime
	}
	return unfinished
}
