package drain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/rank"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

// notableWait spares EC2's limit on tagging the waits that end by themselves.
const notableWait = 5 * time.Second

// A wait is what a planned drain's passes have been waiting for, and since when.
type wait struct {
	what   string
	since  time.Time
	isTold bool
}

// tellWait writes a tag for `lifeboat roll` to show, which does not reach the cluster.
func (t *task) tellWait(ctx context.Context, pass drain.Pass) {
	if what := waitingFor(pass); what != t.wait.what {
		t.wait = wait{what: what, since: pass.Began}
	}
	if t.wait.isTold || pass.Began.Sub(t.wait.since) < notableWait {
		return
	}
	t.wait.isTold = true
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	instance, err := t.readPlan(ctx)
	if err != nil {
		// The next review deals with that.
		return
	}
	err = t.Fleet.Record(ctx, []fleet.Instance{instance}, func(r roll.Record) roll.Record {
		r.WaitingFor = t.wait.what
		return r
	})
	if err != nil {
		t.log.Warn("could not record what the drain waits for", "error", err)
	}
}

// waitingFor names the pod that its owner is most likely to have to look at.
func waitingFor(pass drain.Pass) string {
	holding := slices.DeleteFunc(slices.Clone(pass.Pods), func(pod drain.Status) bool { return !pod.KeepsNodeBusy() })
	switch {
	case pass.Err != nil:
		return "its cluster: " + pass.Err.Error()
	case pass.NoNode:
		return "its node, which the cluster does not have"
	case pass.Shortfall != "":
		return "its workloads to come back: " + pass.Shortfall
	case len(holding) == 0:
		return "its DaemonSets' pods to stop, and its load balancers and volumes to let go"
	}
	pod := slices.MinFunc(holding, func(a, b drain.Status) int {
		return cmp.Or(rank.TrueFirst(a.Serves(), b.Serves()), rank.TrueFirst(a.Failure != "", b.Failure != ""),
			rank.TrueFirst(a.Released, b.Released), rank.TrueFirst(!plan.IsCritical(a.Pod), !plan.IsCritical(b.Pod)),
			rank.TrueFirst(a.Verb == plan.Blocked, b.Verb == plan.Blocked), cmp.Compare(a.Pod.UID, b.Pod.UID))
	})
	return pod.Describe()
}
