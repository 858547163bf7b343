package sweep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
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
	plans, err := r.planRolls(ctx, client, p)
	// Groups take turns, since AWS throttles writes by account.
	for _, next := range plans {
		err = errors.Join(err, r.carryOut(ctx, next, p))
	}
	r.tell(ctx, client, p)
	return errors.Join(err, taintErr)
}

// planRolls looks at the pods of each machine that it would admit, so that none is detached whose
// drain would not start.
func (r *round) planRolls(ctx context.Context, client *kube.Client, p inventory) ([]roll.Plan, error) {
	clock := roll.Clock{Now: time.Now(), Patience: r.Config.ReadyTimeout, Rest: r.Config.SurgeTimeout}
	refusals := map[string]string{}
	for {
		plans, refused := roll.Next(r.forPlanning(p, refusals, clock.Now), clock), false
		for _, next := range plans {
			for _, step := range next.Steps {
				node, due := p.nodes[step.ID].Name, step.Record.Due
				_, known := refusals[step.ID]
				if known || !step.Admits || node == "" || due.GoesRegardless(r.drainTimeout(next.Group), clock.Now) {
					continue
				}
				pods, err := client.PodsOn(ctx, node)
				if err != nil {
					return nil, err
				}
				refusals[step.ID] = plan.Replacing(r.Config.SurgeTimeout, due.Force, due.EvictAfterTimeout).Refusal(pods, clock.Now)
				refused = refused || refusals[step.ID] != ""
			}
		}
		if !refused {
			return plans, nil
		}
	}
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
		err := r.Fleet.Record(ctx, []fleet.Instance{instance}, func(roll.Record) roll.Record { return step.Record })
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", step.ID, err))
			continue
		}
		if stage := step.Record.Progress.Stage; stage != instance.Record.Progress.Stage || step.Act == roll.Terminate {
			r.log.Info("replacing", "instance", step.ID, "group", group.Name, "node", p.nodes[step.ID].Name,
				"cause", step.Record.Due.Cause, "stage", stage, "next", step.Act)
		}
		instance.Record = step.Record
		p.instances[step.ID], ids[step.Act] = instance, append(ids[step.Act], step.ID)
		if step.Act == roll.Drain {
			began := step.Record.Progress.Since
			j := job.NewPlanned(step.ID, r.cluster.Name, began, began.Add(r.drainTimeout(group.Name)), time.Now())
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

// holdUpIfRefused turns AWS's refusal into a report to the operator. The next sweep tries again.
func (r *round) holdUpIfRefused(ctx context.Context, p inventory, id, what string, err error) error {
	if fleet.Refusal(err) == "" {
		return err
	}
	before, after := p.instances[id], p.instances[id]
	after.Record.HeldUp = what + fleet.Refusal(err)
	p.instances[id] = after
	return r.Fleet.Record(ctx, []fleet.Instance{before}, func(roll.Record) roll.Record { return after.Record })
}

// tell repeats itself in every sweep, for as long as a replacement is held up.
func (r *round) tell(ctx context.Context, client *kube.Client, p inventory) {
	for _, instance := range r.ours(p.instances) {
		reason := instance.HeldUp()
		if reason == "" || instance.Ended {
			continue
		}
		node := p.nodes[instance.ID]
		log := r.log.With("instance", instance.ID, "group", instance.Group, "node", node.Name)
		log.Warn("held up", "reason", reason)
		if node.Name != "" {
			message := fmt.Sprintf("Instance %s is not replaced yet: %s", instance.ID, reason)
			recorder := kube.Recorder{Client: client, Log: log, Began: instance.Record.Due.Since}
			recorder.Record(ctx, &node.ObjectMeta, kube.HeldUp, message)
		}
	}
}
