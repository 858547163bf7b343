package drain

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// watch brings the ledger up to date with what has been seen of its workloads. A failure leaves a gap in that.
func (d *Drain) watch(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	for i, s := range d.see(ctx, everyEntry) {
		for _, preemptor := range s.Preemptors {
			d.findVictims(ctx, i, preemptor)
		}
	}
}

func everyEntry(history.Entry) bool { return true }

// see has a sighting for each entry. It is zero for one that was not picked, or could not be read.
func (d *Drain) see(ctx context.Context, picks func(history.Entry) bool) []snapshot.Sighting {
	ledger := d.Job.Ledger
	d.cache.Follow(ledger)
	sightings, byNamespace := make([]snapshot.Sighting, len(ledger)), map[string][]int{}
	for i, e := range ledger {
		if picks(e) {
			byNamespace[e.Namespace] = append(byNamespace[e.Namespace], i)
		}
	}
	parallel.Each(slices.Collect(maps.Values(byNamespace)), podsAtOnce, func(indexes []int) {
		for _, i := range indexes {
			if ledger[i].Kind == "Pod" {
				ledger[i] = ledger[i].Alone(d.now())
			} else if s, err := d.cache.Sighting(ctx, ledger[i], d.Job.Node); err == nil {
				ledger[i], sightings[i] = d.after(ctx, ledger[i], s), s
			}
		}
	})
	return sightings
}

// after asks whether the workload has been scaled down, before it takes a fall that the drain has not caused for a dip.
func (d *Drain) after(ctx context.Context, e history.Entry, s snapshot.Sighting) history.Entry {
	next := e.After(s.Watches...)
	if e.Dipped() || !next.Dipped() || e.Losses() > 0 || !kube.HasReplicas(e.Kind) {
		return next
	}
	if replicas, err := d.Client().Replicas(ctx, e.Kind, e.Namespace, e.Name); err == nil {
		e.Want(replicas)
	}
	return e.After(s.Watches...)
}

// findVictims adds the workloads that a new pod of an entry's has preempted.
func (d *Drain) findVictims(ctx context.Context, entry int, preemptor *corev1.Pod) {
	j, e := d.Job, &d.Job.Ledger[entry]
	if !e.IsMoved || slices.Contains(e.Preemptors, preemptor.Name) ||
		preemptor.CreationTimestamp.Time.Before(e.Seen[0].From.Truncate(time.Second)) {
		return
	}
	victims, err := d.cache.Victims(ctx, preemptor)
	if err == nil {
		e.Preemptors = append(e.Preemptors, preemptor.Name)
	}
	if len(victims) == 0 && ctx.Err() == nil {
		e.PreemptedOn = preemptor.Status.NominatedNodeName
	}
	snapshot.Meet(&j.Ledger, victims, time.Time{}, d.now())
	for _, victim := range victims {
		snapshot.EntryOf(&j.Ledger, victim).Preempt(victim.Name, plan.Name(preemptor))
	}
}

// LookLast vouches for the workloads until now. It lists again where a watch still shows a pod that has been stopped.
func (d *Drain) LookLast(ctx context.Context) { d.lookLast(ctx, everyEntry) }

// LookAtDips is LookLast for the workloads that are still short.
func (d *Drain) LookAtDips(ctx context.Context) { d.lookLast(ctx, history.Entry.IsOpen) }

func (d *Drain) lookLast(ctx context.Context, picks func(history.Entry) bool) {
	ctx, cancel := context.WithTimeout(ctx, promptly)
	defer cancel()
	if len(d.Job.Ledger) == 0 || d.cache == nil && !d.connect(ctx, &Pass{}) {
		return
	}
	now, isBehind := d.now(), false
	sightings := d.see(ctx, picks)
	for i, s := range sightings {
		e := d.Job.Ledger[i]
		if slices.ContainsFunc(s.ReadyHere, func(pod string) bool { return e.Stopped[pod] != "" }) {
			d.cache.ListAgain(e.Namespace)
			isBehind = true
		}
	}
	if isBehind {
		sightings = d.see(ctx, picks)
	}
	for i, s := range sightings {
		if len(s.Watches) > 0 {
			d.Job.Ledger[i].SeeUntil(now)
		}
	}
}

// Account is the drain's record as it stands at that time.
func (d *Drain) Account(cause terms.Cause, outcome history.Outcome, reason string, at time.Time) history.Record {
	j, began := d.Job, d.Job.DrainStart()
	r := history.Record{
		ID: fmt.Sprintf("%s/%d", j.Subject(), began.UnixMilli()), Cause: string(cause),
		Cluster: j.Cluster, Node: j.Node, Instance: j.Instance, Group: j.GroupName(),
		Began: began.UTC().Truncate(time.Second), Outcome: outcome, Reason: reason,
		MissedStart: !j.SawStart && outcome != history.NoNode,
	}
	if at = at.UTC().Truncate(time.Second); outcome == history.UnderWay {
		r.AsOf, r.Deadline = at, d.Terms().Notices.Deadline().UTC().Truncate(time.Second)
	} else {
		r.Ended = at
	}
	return j.Ledger.Close(r)
}
