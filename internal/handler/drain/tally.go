package drain

import (
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// countStops counts each pod once, since the next pass finds it stopping.
func (d *drain) countStops(order evacuate.Order, pods []evacuate.Status) {
	for _, pod := range pods {
		if pod.Failure != "" {
			continue
		}
		switch {
		case pod.Verb == evacuate.Stop && pod.Replaced:
			d.tally[topology.PodsSurged]++
		case pod.Verb == evacuate.Stop:
			d.tally[topology.PodsEvicted]++
		case pod.Verb == evacuate.Delete:
			d.tally[topology.PodsDeleted]++
		}
		if pod.Forced && !order.Dead {
			d.countMiss()
		}
	}
}

// countMiss counts a drain once, however many of its pods run out of time.
func (d *drain) countMiss() {
	if !d.job.Missed {
		d.job.Missed, d.tally[topology.DeadlinesMissed] = true, 1
	}
}

func (d *drain) countEnd(result outcome) {
	d.tally[topology.DrainsFinished], d.tally[topology.DrainSeconds] = 1, time.Since(d.job.Began).Seconds()
	if result == outOfTime {
		d.countMiss()
	}
}
