package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

var (
	errNotWanted = errors.New("the instance's tags no longer ask for this drain")
	errEnded     = errors.New("the instance has been terminated")
)

// mayStay is whether the machine is kept if its drain cannot finish.
func (d *drain) mayStay() bool {
	return d.job.Planned && !d.due.GoesRegardless(d.drainTimeout(), time.Now())
}

// staysForNow is whether a machine that is being replaced has to keep serving: under a pause, or for a pod that cannot move.
func (d *drain) staysForNow(seen sighting) bool {
	return d.mayStay() && (d.job.Paused || slices.ContainsFunc(seen.pods, func(pod evacuate.Status) bool { return pod.Verb == evacuate.Stay }))
}

func (d *drain) drainTimeout() time.Duration {
	return d.Config.DrainTimeoutOf(d.job.Cluster, d.job.GroupName())
}

// replace drains a machine and terminates it. If it ends otherwise, sweep settles the pods and reopens the node.
func (d *drain) replace(ctx context.Context) (finished bool) {
	for _, err := d.readTerms(ctx); err != nil; _, err = d.readTerms(ctx) {
		if d.endsWith(err) {
			return true
		}
		if !d.rest(ctx, slowInterval) {
			return false
		}
	}
	for {
		seen := d.look(ctx)
		var result outcome
		var stall string
		if d.mayStay() {
			result, stall = judgePlanned(d.job, seen, time.Now())
		} else {
			result = judge(d.job, seen, time.Now())
		}
		if d.job.Paused && d.mayStay() {
			result = unfinished
		}
		over, interval := result != unfinished || stall != "", evacuate.PassInterval
		if over || seen.err != nil || seen.noNode {
			interval = slowInterval
		}
		if over && ctx.Err() == nil {
			err := d.conclude(ctx, stall)
			if err == nil && stall == "" {
				d.report(ctx, result, seen)
			}
			if err == nil || d.endsWith(err) {
				return true
			}
		}
		if !d.rest(ctx, interval) {
			return false
		}
	}
}

func (d *drain) endsWith(err error) bool {
	if errors.Is(err, errEnded) {
		return true
	}
	if errors.Is(err, errNotWanted) {
		d.log.Info("called off", "node", d.job.Node, "reason", err.Error())
		return true
	}
	d.log.Warn("could not go on with the replacement", "node", d.job.Node, "error", err)
	return false
}

// readTerms goes by the instance's tags, so that a cancellation takes effect within a slice, and a stale job does nothing.
func (d *drain) readTerms(ctx context.Context) (fleet.Instance, error) {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	instances, err := d.Fleet.Instances(ctx, []string{d.job.Instance})
	if err != nil {
		return fleet.Instance{}, err
	}
	instance := instances[d.job.Instance]
	record := instance.Record
	if instance.Ended {
		return instance, errEnded
	}
	if cluster, stranger := instance.Cluster(d.Config); stranger != nil || cluster != d.job.Cluster || !record.IsDraining() {
		return instance, errNotWanted
	}
	d.due, d.job.Stopped, d.job.Deadline = record.Due, instance.Stopped, record.Progress.Since.Add(d.drainTimeout())
	if !d.mayStay() {
		d.job.Deadline = d.due.By
	}
	return instance, nil
}

// conclude terminates the instance, or records why its drain has stalled.
func (d *drain) conclude(ctx context.Context, stall string) error {
	// The calls share what a hook's completion would have had.
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	instance, err := d.readTerms(ctx)
	if err != nil {
		return err
	}
	if stall == "" {
		return d.Fleet.Terminate(ctx, instance)
	}
	err = d.Fleet.Record(ctx, []fleet.Instance{instance}, func(r roll.Record) roll.Record {
		r = r.At(roll.Stalled, time.Now())
		r.HeldUp = "its drain was given up, and will be tried again: " + stall
		return r
	})
	if err == nil {
		d.log.Warn("stalled", "node", d.job.Node, "reason", stall)
		d.announceOnce(ctx, evacuate.DrainIncomplete, fmt.Sprintf("Instance %s stays for now: %s", d.job.Instance, stall))
	}
	return err
}

// judgePlanned never lets a machine go with a pod on it. It says why the drain is to be given up, if it is.
func judgePlanned(j job.Job, seen sighting, now time.Time) (result outcome, stall string) {
	overdue := !seen.at.Before(j.Deadline)
	switch {
	case seen.err != nil && overdue:
		return unfinished, seen.err.Error()
	case seen.err != nil:
		return unfinished, ""
	}
	busy := slices.ContainsFunc(seen.pods, evacuate.Status.Holds)
	for _, pod := range seen.pods {
		if pod.Verb == evacuate.GiveUp || pod.Verb == evacuate.Stay && !busy || overdue && (pod.Serves() || pod.Verb == evacuate.Stay) {
			return unfinished, fmt.Sprintf("pod %s: %s", pod.Pod, cmp.Or(pod.Failure, pod.Reason))
		}
	}
	// Pods that are stopping, load balancers and volumes all end their own waits.
	j.Deadline = now.Add(time.Hour)
	return judge(j, seen, now), ""
}
