package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

// EC2 may take a moment to show a tag. A look that missed an admission would make another.
const tagPatience, tagInterval = 5 * time.Second, 250 * time.Millisecond

// quietFor is how long a look goes by alarms that were quiet. A write that begins a node starts in the first half.
const quietFor = 8 * time.Second

// step takes the next for each instance that is due, or that was detached.
func (r *writer) step(ctx context.Context, all map[string]fleet.Instance) (isMoving bool, err error) {
	groups, err := r.groups()
	if err != nil {
		return false, err
	}
	kept, err := r.Fleet.Instances(ctx, r.unrecorded(groups, all))
	maps.DeleteFunc(kept, func(_ string, i fleet.Instance) bool { return i.Inherits })
	recorded := slices.Concat(r.ours(all), r.ours(kept))
	recorded = slices.DeleteFunc(recorded, func(i fleet.Instance) bool { return i.Group == "" })
	if err != nil || len(recorded) == 0 {
		return false, err
	}
	if r.client, err = r.connect(ctx); err != nil {
		return false, err
	}
	p, err := r.look(ctx, groups, recorded)
	if err != nil {
		return false, err
	}
	before := maps.Clone(p.instances)
	err = r.taintDue(ctx, r.client, p)
	plans := r.planRolls(ctx, p)
	planned := time.Now()
	if p.beginsAny(plans) {
		isHeld, unlock, lockErr := r.lock(ctx, p)
		defer func() { err = errors.Join(err, lockErr, unlock()) }()
		if !isHeld {
			r.leaveBeginnings(plans, p)
			isMoving = true
		}
		if isOutdated, unread := r.isOutdated(ctx, p); isOutdated || unread != nil {
			return true, errors.Join(err, unread)
		}
	}
	// Groups take turns, since AWS throttles writes by account.
	for _, next := range plans {
		err, isMoving = errors.Join(err, r.carryOut(ctx, next, p, planned)), isMoving || next.IsMoving
	}
	r.tell(ctx, p)
	r.awaitTags(ctx, before, p.instances)
	return isMoving, err
}

// isOutdated is whether a request or a turn has changed since the look. The gates take seconds, in which an operator
// may cancel, and another writer may have had the lock.
func (r *writer) isOutdated(ctx context.Context, p inventory) (bool, error) {
	ids := slices.Collect(maps.Keys(p.instances))
	ids = slices.DeleteFunc(ids, func(id string) bool { return !p.instances[id].Record.IsDue() })
	now, err := r.Fleet.Instances(ctx, ids)
	for id, instance := range now {
		if is := instance.Record; !is.IsDue() || is.Progress.Stage != p.instances[id].Record.Progress.Stage {
			return true, err
		}
	}
	return false, err
}

func (r *writer) awaitTags(ctx context.Context, before, written map[string]fleet.Instance) {
	ctx, cancel := context.WithTimeout(ctx, tagPatience)
	defer cancel()
	isAsBefore := func(i fleet.Instance) bool { return i.Record.Progress.Stage == before[i.ID].Record.Progress.Stage }
	unseen := slices.Collect(maps.Keys(written))
	unseen = slices.DeleteFunc(unseen, func(id string) bool { return isAsBefore(written[id]) })
	for len(unseen) > 0 {
		shown, err := r.Fleet.Instances(ctx, unseen)
		unseen = slices.DeleteFunc(unseen, func(id string) bool { return err == nil && !isAsBefore(shown[id]) })
		if len(unseen) > 0 && !drain.Sleep(ctx, clock.RealClock{}, tagInterval) {
			return
		}
	}
}

// carryOut updates the inventory's records as it writes them. What it is too late to begin, the next look plans anew.
func (r *writer) carryOut(ctx context.Context, next roll.Plan, p inventory, planned time.Time) error {
	group := p.groups[next.Group]
	if err := r.Fleet.Shrink(ctx, group, next.Shrink); err != nil {
		return fmt.Errorf("group %q: %w", group.Name, err)
	}
	var problems []error
	ids := map[roll.Act][]string{}
	var jobs []job.Job
	whileQuiet, cancel := context.WithDeadline(ctx, planned.Add(quietFor))
	defer cancel()
	for _, step := range next.Steps {
		instance, writing := p.instances[step.ID], ctx
		if p.begins(step) && len(r.cluster.CautionOf(group.Name).Alarms) > 0 {
			if writing = whileQuiet; time.Since(planned) > quietFor/2 {
				continue
			}
		}
		if err := r.write(writing, p, step.ID, step.Record); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", step.ID, err))
			continue
		}
		if stage := step.Record.Progress.Stage; stage != instance.Record.Progress.Stage || step.Act == roll.Terminate {
			r.log.Info("replacing", "instance", step.ID, "group", group.Name, "node", p.nodes[step.ID].Name,
				"cause", step.Record.Due.Cause, "stage", stage, "next", step.Act)
		}
		ids[step.Act] = append(ids[step.Act], step.ID)
		since := step.Record.Progress.Since.Truncate(time.Second)
		if step.Act == roll.Drain && !r.queued[step.ID].Equal(since) {
			r.queued[step.ID] = since
			j := job.New(step.ID, r.cluster.Name, step.Record.Entry(r.drainTimeout(group.Name), time.Now()), time.Now())
			j.Node, j.Balanced = p.nodes[step.ID].Name, group.Balanced && step.Record.DetachedFrom == ""
			j.Group, j.Paused = group.Name, group.Paused
			jobs = append(jobs, j)
		}
	}
	problems = append(problems, r.Fleet.Detach(ctx, group.Name, ids[roll.Detach]))
	for id, err := range r.Jobs.Send(ctx, jobs) {
		delete(r.queued, id)
		problems = append(problems, err)
	}
	// One at a time, so that a refusal is put down to the right instance.
	for _, id := range ids[roll.Attach] {
		err := r.Fleet.Attach(ctx, group.Name, id)
		problems = append(problems, r.holdUpIfRefused(ctx, p, id, "its group refuses to take it back: ", err))
	}
	for _, id := range ids[roll.Terminate] {
		err := r.Fleet.Terminate(ctx, p.instances[id])
		problems = append(problems, r.holdUpIfRefused(ctx, p, id, fleet.Unterminated, err))
	}
	return errors.Join(problems...)
}
