package drain

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
)

// An ending is how a drain ended. It is zero for a job that has found its drain finished by another.
type ending struct {
	outcome history.Outcome
	reason  string
}

// record logs the drain's record. Sweep does all that could take time: it tells the receivers, and measures the dips.
func (t *task) record(ctx context.Context) {
	j, end := t.Job, t.ending
	if end == (ending{}) && !j.Ledger.HasStops() {
		return
	}
	if end.outcome == history.Drained && j.Missed {
		end = ending{history.Incomplete, "pods were stopped for lack of time"}
	}
	r := j.Ledger.Close(history.Record{
		ID: fmt.Sprintf("%s/%d", j.Subject(), j.Began.UnixMilli()), Cause: t.cause(),
		Cluster: j.Cluster, Node: j.Node, Instance: j.Instance, Group: j.GroupName(),
		Began: j.Began.UTC().Truncate(time.Second), Ended: time.Now().UTC().Truncate(time.Second),
		Outcome: cmp.Or(end.outcome, history.Interrupted), Reason: cmp.Or(end.reason, "another job has taken the node over"),
	})
	if machineGoes := !j.Planned || r.Outcome != history.HeldUp && r.Outcome != history.Interrupted; machineGoes {
		r.LostVolumes, r.VolumesUnknown = j.LocalVolumes, j.LocalVolumes == nil && j.Node != "" && !j.Held
	}
	t.log.Info(history.LogMessage, "node", j.Node, history.LogKey, r)

	var errands []history.Errand
	if r.IsOpen() {
		errands = append(errands, history.Errand{Record: r})
	}
	for _, receiver := range t.Config.Receivers {
		if !receiver.OnlyTrouble || r.HasTrouble() {
			errands = append(errands, history.Errand{Receiver: receiver.Key(), Record: r})
		}
	}
	if t.Errands == nil || len(errands) == 0 {
		return
	}
	t.errands.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, awsTimeout)
		defer cancel()
		for _, err := range t.Errands.Send(ctx, errands) {
			t.log.Warn("could not pass the record on to sweep", "node", j.Node, "error", err)
		}
	})
}

// interrupt ends a drain that something else has ended. One that had stopped no pod leaves no record.
func (t *task) interrupt(reason string) {
	if t.Job.Ledger.HasStops() {
		t.ending = ending{history.Interrupted, reason}
	}
}
