package drain

import (
	"cmp"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// registrationWait gives an instance that was still booting, or whose Node was deleted, the time to register.
const registrationWait = 30 * time.Second

// An Outcome is why a drain is over. The words go into the log.
type Outcome string

// The outcomes. With any but the last, the machine may go.
const (
	Empty     Outcome = "no pod is left to move"
	NoNode    Outcome = "the instance has no node"
	OutOfTime Outcome = "the deadline has passed"
	Stalled   Outcome = "the drain has stalled"
)

// judge is told whether all phases are done. An error never means "no node" or "empty".
func judge(o Order, pass Pass, done bool, now time.Time) (_ Outcome, stall string) {
	j := o.Job
	isGone := j.Instance == "" || j.Stopped && j.Node != "" ||
		pass.Began.Sub(cmp.Or(j.NodeMissing, j.Began)) >= registrationWait
	switch {
	case pass.Stall != "":
		return Stalled, pass.Stall
	case o.MayStay() && whyStalled(j, pass) != "":
		return Stalled, whyStalled(j, pass)
	case o.MayStay() && j.Paused:
	case done:
		return Empty, ""
	case pass.NoNode && isGone:
		return NoNode, ""
	case o.isOverdue(pass) && !pass.isEmpty() && !now.Before(graceEnds(j, pass)):
		return OutOfTime, ""
	}
	return "", ""
}

// whyStalled gives up the drain of a machine that may stay, rather than lose a pod.
// Pods that are stopping, load balancers and volumes all end their own waits.
func whyStalled(j *job.Job, pass Pass) string {
	late := !pass.Began.Before(j.Deadline)
	if pass.Err != nil && late {
		return pass.Err.Error()
	}
	for _, pod := range pass.Pods {
		stays := pod.Verb == plan.Unmovable && !pod.Expendable
		if pod.Verb == plan.GiveUp || stays && (late || pass.isEmpty()) || late && pod.Serves() {
			return pod.Describe()
		}
	}
	return ""
}

// graceEnds is how long the pods are worth waiting for past the deadline. A failed pass goes by the last that worked.
func graceEnds(j *job.Job, pass Pass) (ends time.Time) {
	if pass.Err != nil {
		return j.GraceEnds
	}
	for _, pod := range pass.Pods {
		stopsBy := pod.StopsBy
		if pod.Verb == plan.Delete && pod.Failure != "" {
			// The delete is tried again for as long as it could still be followed by a grace period.
			stopsBy = j.Cutoff()
		}
		if pod.Holds() && stopsBy.After(ends) && !stopsBy.After(j.Cutoff()) {
			ends = stopsBy
		}
	}
	return ends
}
