package drain

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
)

// An ending is how a drain ended. It is zero for a job that has nothing to add to the record.
type ending struct {
	outcome history.Outcome
	reason  string
}

// record logs the drain's record. Sweep does all that could take time: it tells the receivers, and measures the dips.
func (t *task) record(ctx context.Context) {
	j, end, began := t.Job, t.ending, t.began()
	if end == (ending{}) {
		return
	}
	if end.outcome == history.Drained && t.Terms().Missed {
		end = ending{history.Incomplete, "pods were stopped for lack of time"}
	}
	r := j.Ledger.Close(history.Record{
		ID: fmt.Sprintf("%s/%d", j.Subject(), began.UnixMilli()), Cause: string(t.cause),
		Cluster: j.Cluster, Node: j.Node, Instance: j.Instance, Group: j.GroupName(),
		Began: began.UTC().Truncate(time.Second), Ended: time.Now().UTC().Truncate(time.Second),
		Outcome: end.outcome, Reason: end.reason,
	})
	if machineGoes := len(j.Entries) > 0 && !t.Terms().Replaces ||
		r.Outcome != history.HeldUp && r.Outcome != history.Interrupted; machineGoes {
		r.LostVolumes, r.VolumesUnknown = j.LocalVolumes, j.LocalVolumes == nil && j.Node != "" && !j.IsHeld()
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

func (t *task) began() time.Time { return cmp.Or(t.Job.DrainBegan, t.Job.Began) }

// interrupt ends a job whose drain something else has ended.
func (t *task) interrupt(reason string) error {
	t.addToRecord(ending{history.Interrupted, reason})
	return errOver
}

// addToRecord is for an end that is not this job's to report. It tells only of the pods that it has stopped itself.
func (t *task) addToRecord(end ending) {
	if t.Job.Ledger.HasStops() {
		t.ending = end
	}
}
