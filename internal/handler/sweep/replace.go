package sweep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

// replaceNodes takes the next step for each instance that is due, or that was detached.
func (r *round) replaceNodes(ctx context.Context) error {
	all, err := r.recorded()
	recorded := r.ours(all)
	if err != nil || len(recorded) == 0 {
		return err
	}
	client, err := r.connect(ctx)
	if err != nil {
		return err
	}
	p, err := r.look(ctx, client, recorded)
	if err != nil {
		return err
	}
	taintErr := r.taintDue(ctx, client, p)
	// Groups take turns, since AWS throttles writes by account.
	for _, next := range r.planRolls(ctx, client, p) {
		err = errors.Join(err, r.carryOut(ctx, next, p))
	}
	r.tell(ctx, client, p)
	return errors.Join(err, taintErr)
}

// carryOut updates the inventory's records as it writes them.
func (r *round) carryOut(ctx context.Context, next roll.Plan, p inventory) error {
	group := p.groups[next.Group]
	if err := r.Fleet.Shrink(ctx, group, next.Shrink); err != nil {
		return fmt.Errorf("group %q: %w", group.Name, err)
	}
	var problems []error
	ids := map[roll.Act][]string{}
	var jobs []job.Job
	for _, step := range next.Steps {
		instance := p.instances[step.ID]
		if err := r.write(ctx, p, step.ID, step.Record); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", step.ID, err))
			continue
		}
		if stage := step.Record.Progress.Stage; stage != instance.Record.Progress.Stage || step.Act == roll.Terminate {
			r.log.Info("replacing", "instance", step.ID, "group", group.Name, "node", p.nodes[step.ID].Name,
				"cause", step.Record.Due.Cause, "stage", stage, "next", step.Act)
		}
		ids[step.Act] = append(ids[step.Act], step.ID)
		if step.Act == roll.Drain {
			j := job.New(step.ID, r.cluster.Name, step.Record.Entry(r.drainTimeout(group.Name), time.Now()), time.Now())
			j.Node, j.Balanced = p.nodes[step.ID].Name, group.Balanced && step.Record.DetachedFrom == ""
			j.Group, j.Paused = group.Name, group.Paused
			jobs = append(jobs, j)
		}
	}
	problems = append(problems, r.Fleet.Detach(ctx, group.Name, ids[roll.Detach]),
		r.queue(ctx, jobs))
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
