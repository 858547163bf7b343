package drain

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
)

// announceStart runs in every slice until a pass has succeeded. The Event's name sees to it that there is only one.
func (d *drain) announceStart(ctx context.Context) {
	fate := "goes by " + d.job.Deadline.UTC().Format(time.RFC3339)
	if d.mayStay() {
		fate = fmt.Sprintf("is being replaced (%s)", d.due.Cause)
	}
	d.announceOnce(ctx, evacuate.DrainStarted, fmt.Sprintf("Instance %s %s. Moving its pods, replacements first", d.job.Instance, fate))
}

// terms are what `lifeboat status` shows. The causes are part of its JSON.
func (d *drain) terms() evacuate.Terms {
	cause := "terminate"
	if d.job.Spot {
		cause = "spot"
	} else if d.job.Planned {
		cause = string(d.due.Cause)
	}
	return evacuate.Terms{
		Cause: cause, Began: d.job.Began, Deadline: d.job.Deadline, Regardless: !d.mayStay(), Notices: d.notices(),
		Urgent: d.job.Spot, Paused: d.job.Paused, SurgeSeconds: int(d.Config.SurgeTimeout.Seconds()),
	}
}

// report tells of a drain's end once, although a repeated or second notice brings another job after the first has finished.
func (d *drain) report(ctx context.Context, result outcome, seen sighting) {
	left := []string{}
	for _, pod := range seen.pods {
		if pod.Verb != evacuate.Skip {
			left = append(left, pod.Pod.String())
		}
	}
	level, event := slog.LevelInfo, evacuate.Drained
	if result == outOfTime || len(left) > 0 {
		level, event = slog.LevelWarn, evacuate.DrainIncomplete
	}
	first := d.announceOnce(ctx, event, fmt.Sprintf("Instance %s may go, since %s. Pods left: %d", d.job.Instance, result, len(left)))
	if !first || d.node == nil && d.actionWasOver {
		d.log.Info("the drain had already finished", "node", d.job.Node)
		return
	}
	d.countEnd(result)
	d.log.Log(ctx, level, "finished", "node", d.job.Node, "reason", result, "podsLeft", left)
}

// announceOnce reports whether no other job of the drain is known to have been first.
func (d *drain) announceOnce(ctx context.Context, event evacuate.Event, message string) (first bool) {
	if d.node == nil || d.client == nil {
		return true
	}
	ctx, cancel := context.WithDeadline(ctx, d.ends.Add(passOverrun))
	defer cancel()
	return d.evacuator(d.client).AnnounceOnce(ctx, d.log, d.node, event, message)
}
