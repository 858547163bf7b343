package retire

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/evacuate"
)

// announceStart runs in every slice until a pass has succeeded. The Event's name sees to it that there is only one.
func (d *drain) announceStart(ctx context.Context) {
	fate := "goes by " + d.job.Deadline.UTC().Format(time.RFC3339)
	if d.mayStay() {
		fate = fmt.Sprintf("is being replaced (%s)", d.due.Cause)
	}
	d.announce(ctx, evacuate.DrainStarted, fmt.Sprintf("Instance %s %s. Moving its pods, replacements first", d.job.Instance, fate))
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
		Cause: cause, Began: d.job.Began, Deadline: d.job.Deadline, Regardless: !d.mayStay(),
		Urgent: d.job.Spot, Paused: d.job.Paused, SurgeSeconds: int(d.Config.SurgeTimeout.Seconds()),
	}
}

func (d *drain) report(ctx context.Context, result outcome, seen sighting) {
	d.countEnd(result)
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
	d.log.Log(ctx, level, "finished", "node", d.job.Node, "reason", result, "podsLeft", left)
	d.announce(ctx, event, fmt.Sprintf("Instance %s may go, since %s. Pods left: %d", d.job.Instance, result, len(left)))
}

func (d *drain) announce(ctx context.Context, event evacuate.Event, message string) {
	if d.node == nil {
		return
	}
	ctx, cancel := context.WithDeadline(ctx, d.ends.Add(passOverrun))
	defer cancel()
	if client, err := d.Clusters.Get(ctx, d.job.Cluster); err == nil {
		d.evacuator(client).Announce(ctx, d.order(), d.node, event, message)
	}
}
