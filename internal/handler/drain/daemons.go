package drain

import (
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
)

// daemonWait bounds the time that DaemonSets' pods get to stop, whatever their grace periods.
const daemonWait = time.Minute

func (s sighting) hasDaemonToStop() bool {
	return slices.ContainsFunc(s.daemons, func(pod evacuate.Status) bool { return pod.AwaitsShutdown(s.at) })
}

// awaitsDaemons is whether the machine should stay for its DaemonSets' pods. It has the next pass stop them once
// nothing needs them: not another pod, nor a load balancer, nor a volume.
func (d *drain) awaitsDaemons(seen sighting) bool {
	overdue := !d.mayStay() && !seen.at.Before(d.job.Deadline)
	switch {
	case !seen.isEmpty(), !seen.hasDaemonToStop(), d.order().Dead, d.staysForNow(seen), overdue && !seen.at.Before(d.job.Cutoff()):
		return false
	case !d.job.DaemonsStopped.IsZero():
		return seen.at.Sub(d.job.DaemonsStopped) < daemonWait
	case overdue || !seen.tied && seen.at.Sub(d.job.Cordoned) >= evacuate.BindingWait:
		d.job.DaemonsStopped = time.Now()
	}
	return true
}
