package drain

import (
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// countStops counts each pod once, since the next pass finds it stopping.
func (t *task) countStops(pods []drain.Status) {
	for _, pod := range pods {
		if metric := pod.Metric(); metric != "" {
			t.metrics[metric]++
		}
		if pod.Forced && pod.Failure == "" && !t.IsDead() {
			t.countMiss()
		}
	}
}

// countMiss counts a drain once, however many of its pods run out of time.
func (t *task) countMiss() {
	if !t.Job.Missed {
		t.Job.Missed, t.metrics[topology.DeadlinesMissed] = true, 1
	}
}

func (t *task) countEnd(outcome drain.Outcome) {
	t.metrics[topology.DrainsFinished] = 1
	t.metrics[topology.DrainSeconds] = time.Since(t.Job.Began).Seconds()
	if outcome == drain.OutOfTime {
		t.countMiss()
	}
}
