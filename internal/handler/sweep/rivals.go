package sweep

import (
	"context"
	"slices"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/gate"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

// holdRivalsBack keeps machines from being drained together that have each passed by counting on the other, or on the
// same room. It reports whether it has.
func (g *gates) holdRivalsBack(ctx context.Context, plans []roll.Plan) bool {
	var ahead, beginning []string
	for _, next := range plans {
		for _, step := range next.Steps {
			if g.beginsDrain(step) && g.refusals[step.ID] == "" && !g.yields[step.ID] {
				beginning = append(beginning, step.ID)
			} else if step.Act == roll.Drain {
				ahead = append(ahead, step.ID)
			}
		}
	}
	if len(ahead) == 0 && len(beginning) > 0 {
		ahead, beginning = beginning[:1:1], beginning[1:]
	}
	if len(beginning) == 0 {
		return false
	}
	refusal, yields, err := g.judgeRivals(ctx, ahead, beginning)
	if err != nil {
		refusal = drain.WhyUnchecked(err)
	}
	for _, id := range beginning {
		g.refusals[id], g.yields[id] = refusal, yields
	}
	return refusal != "" || yields
}

// judgeRivals looks for pods that are between nodes last, so that none is missed by being stopped meanwhile.
func (g *gates) judgeRivals(ctx context.Context, ahead, beginning []string) (refusal string, yields bool, _ error) {
	machines, err := parallel.Map(slices.Concat(ahead, beginning), listsAtOnce, func(id string) (gate.Machine, error) {
		return g.machine(ctx, g.instances[id])
	})
	if err != nil {
		return "", false, err
	}
	if refusal, err = drain.WhyStranded(ctx, g.cache, machines); err != nil || refusal != "" {
		return "while " + ahead[0] + " is drained too, " + refusal, false, err
	}
	var nodes []string
	for _, m := range machines[len(ahead):] {
		nodes = append(nodes, m.Node.Name)
	}
	needs, err := parallel.Map(machines[:len(ahead)], listsAtOnce, func(m gate.Machine) (bool, error) {
		return drain.MayNeed(ctx, g.cache, m, nodes)
	})
	return "", slices.Contains(needs, true), err
}
