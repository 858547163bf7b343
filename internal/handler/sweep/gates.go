package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/gate"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

// gateTimeout leaves a sweep the time to write what it has found.
const gateTimeout = 25 * time.Second

// planRolls plans again until every machine that the plans would begin to replace, or would end, has passed the gates.
func (r *round) planRolls(ctx context.Context, client *kube.Client, p inventory) []roll.Plan {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	cache := snapshot.Once(ctx, client)
	defer func() { cancel(); cache.Wait() }()
	clock := roll.Clock{Now: time.Now(), Patience: r.Config.ReadyTimeout, Rest: r.Config.SurgeTimeout}
	// The owner of a machine with a date is told before its turn comes, and one that is held up stays so between turns.
	var unchecked []string
	for _, instance := range r.ours(p.instances) {
		record := instance.Record
		if !instance.Ended && record.IsDue() && (!record.Due.By.IsZero() || record.HeldUp != "") {
			unchecked = append(unchecked, instance.ID)
		}
	}
	for {
		refusals, _ := parallel.Map(unchecked, listsAtOnce, func(id string) (string, error) {
			refusal, err := r.whyNeeded(ctx, cache, p, p.instances[id])
			if err != nil {
				return drain.WhyUnchecked(err), nil
			}
			return refusal, nil
		})
		for i, id := range unchecked {
			p.refusals[id] = refusals[i]
		}
		plans := roll.Next(r.forPlanning(p, clock.Now), clock)
		if unchecked = p.unchecked(plans); len(unchecked) == 0 {
			return plans
		}
	}
}

func (p inventory) unchecked(plans []roll.Plan) (ids []string) {
	for _, next := range plans {
		ids = append(ids, next.Shrink.Discard...)
		for _, step := range next.Steps {
			beginsDrain := step.Act == roll.Drain && !p.instances[step.ID].Record.IsDraining()
			if step.Admits || beginsDrain || step.Act == roll.Terminate {
				ids = append(ids, step.ID)
			}
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool {
		_, isChecked := p.refusals[id]
		return isChecked
	})
}

func (r *round) whyNeeded(
	ctx context.Context, cache *snapshot.Cache, p inventory, instance fleet.Instance,
) (string, error) {
	node, err := cache.Client.NodeNamed(ctx, p.nodes[instance.ID].Name, instance.ID)
	if err != nil {
		return "", err
	}
	if node == nil {
		node = kube.AbsentNode(instance.Hostname, instance.ID)
	}
	machine, err := cache.Machine(ctx, node)
	if err != nil {
		return "", err
	}
	return machine.WhyIrreplaceable(gate.Consent(instance.Record.Due.Consent), time.Now()), nil
}
