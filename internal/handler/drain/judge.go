package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
)

// registrationWait gives an instance that was still booting, or whose Node was deleted, the time to register.
const registrationWait = 30 * time.Second

// A sighting is what one pass found.
type sighting struct {
	// at is when the pass began.
	at     time.Time
	noNode bool
	// pods leaves out the DaemonSets', which do not keep a node from being empty.
	pods, daemons []evacuate.Status
	// tied is whether an empty node still waits for load balancers or volumes.
	tied          bool
	awaitsDaemons bool
	err           error
}

func (s sighting) isEmpty() bool { return !slices.ContainsFunc(s.pods, evacuate.Status.Holds) }

type outcome string

const (
	unfinished outcome = ""
	empty      outcome = "no pod is left to move"
	nodeless   outcome = "the instance has no node"
	outOfTime  outcome = "the deadline has passed"
)

// judge says whether the machine may go. An error never means "no node" or "empty".
func judge(j job.Job, seen sighting, now time.Time) outcome {
	overdue := !seen.at.Before(j.Deadline)
	switch {
	case seen.err != nil:
	case seen.noNode && (j.Stopped && j.Node != "" || seen.at.Sub(cmp.Or(j.NodeMissing, j.Began)) >= registrationWait):
		return nodeless
	case seen.awaitsDaemons:
		return unfinished
	case !seen.noNode && seen.isEmpty() && (overdue || !seen.tied && seen.at.Sub(j.Cordoned) >= evacuate.BindingWait):
		return empty
	}
	if overdue && !now.Before(graceEnds(j, seen)) {
		return outOfTime
	}
	return unfinished
}

// graceEnds is how long the node's pods are worth waiting for past the deadline. A pass that fails goes by the last that did not.
func graceEnds(j job.Job, seen sighting) (ends time.Time) {
	if seen.err != nil {
		return j.GraceEnds
	}
	for _, pod := range seen.pods {
		stopsBy := pod.StopsBy
		if pod.Verb == evacuate.Delete && pod.Failure != "" {
			// The delete is tried again for as long as it could still be followed by a grace period.
			stopsBy = j.Cutoff()
		}
		if pod.Holds() && stopsBy.After(ends) && !stopsBy.After(j.Cutoff()) {
			ends = stopsBy
		}
	}
	return ends
}
