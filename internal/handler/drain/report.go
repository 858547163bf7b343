package drain

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

const hookCause = "terminate"

func (t *task) marks(stage mark.Stage) mark.Mark {
	return mark.Cordon(stage, t.Job.HeldUntil(time.Now()))
}

// cause is part of the JSON of `lifeboat status` and `lifeboat history`.
func (t *task) cause() string {
	switch j := t.Job; {
	case j.Held:
		return "other-drainer"
	case j.Spot:
		return "spot"
	case j.Planned:
		return cmp.Or(string(t.plannedCause), "planned")
	}
	return hookCause
}

// declare says on the node what `lifeboat status` shows.
func (t *task) declare(node *corev1.Node) {
	j := t.Job
	mark.Terms{
		Cause: t.cause(), Began: j.Began, Deadline: j.Deadline, Regardless: !t.MayStay(), Notices: t.Notices,
		Urgent: j.Spot, Paused: j.Paused, SurgeSeconds: int(t.Config.SurgeTimeout.Seconds()),
	}.Declare(node)
}

func (t *task) reportStart(ctx context.Context) {
	fate := "goes by " + t.Job.Deadline.UTC().Format(time.RFC3339)
	if t.MayStay() {
		fate = fmt.Sprintf("is being replaced (%s)", t.due.Cause)
	}
	message := fmt.Sprintf("Instance %s %s. Moving its pods, replacements first", t.Job.Instance, fate)
	t.RecordOnce(ctx, kube.DrainStarted, message)
}

// report tells of a drain's end once, although a second notice brings another job after the first has finished.
func (t *task) report(ctx context.Context, pass drain.Pass) {
	left := []string{}
	for _, pod := range pass.Pods {
		if pod.Verb != plan.Ignore {
			left = append(left, plan.Name(pod.Pod))
		}
	}
	level, event, outcome := slog.LevelInfo, kube.Drained, history.Drained
	if pass.Outcome == drain.OutOfTime || len(left) > 0 {
		level, event, outcome = slog.LevelWarn, kube.DrainIncomplete, history.Incomplete
	} else if pass.Outcome == drain.NoNode {
		outcome = history.NoNode
	}
	message := fmt.Sprintf("Instance %s may go, since %s. Pods left: %d", t.Job.Instance, pass.Outcome, len(left))
	if !t.RecordOnce(ctx, event, message) || t.Node == nil && t.actionWasOver {
		t.log.Info("the drain had already finished", "node", t.Job.Node)
		return
	}
	t.ending = ending{outcome, string(pass.Outcome)}
	t.countEnd(pass.Outcome)
	t.log.Log(ctx, level, "finished", "node", t.Job.Node, "reason", pass.Outcome, "podsLeft", left)
}
