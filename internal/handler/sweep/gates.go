package sweep

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/gate"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

// gateTimeout leaves a sweep the time to write what it has found.
const gateTimeout = 25 * time.Second

// gates are what one sweep has found out about the machines that it might end.
type gates struct {
	inventory
	cache *snapshot.Cache

	mu       sync.Mutex
	machines map[string]gate.Machine
	// refusals has an entry for each instance that has been checked, which is empty if it has passed.
	// starting says of new instances why their nodes do not count yet.
	refusals, starting map[string]string
	yields             map[string]bool
}

// planRolls plans again until every machine that the plans would begin to replace, or would end, has passed the gates.
func (r *round) planRolls(ctx context.Context, client *kube.Client, p inventory) []roll.Plan {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	g := &gates{
		inventory: p, cache: snapshot.Once(ctx, client),
		machines: map[string]gate.Machine{}, refusals: map[string]string{}, starting: map[string]string{},
		yields: map[string]bool{},
	}
	defer func() { cancel(); g.cache.Wait() }()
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
		parallel.Each(unchecked, listsAtOnce, func(id string) { g.check(ctx, p.instances[id]) })
		plans := roll.Next(r.forPlanning(g, clock.Now), clock)
		if unchecked = g.unchecked(plans); len(unchecked) == 0 && !g.holdRivalsBack(ctx, plans) {
			return plans
		}
	}
}

func (g *gates) unchecked(plans []roll.Plan) (ids []string) {
	for _, next := range plans {
		ids = append(ids, next.Shrink.Discard...)
		for _, step := range next.Steps {
			if step.Admits || g.beginsDrain(step) || step.Act == roll.Terminate {
				ids = append(ids, step.ID)
			}
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool {
		_, isChecked := g.refusals[id]
		return isChecked
	})
}

func (g *gates) beginsDrain(step roll.Step) bool {
	return step.Act == roll.Drain && !g.instances[step.ID].Record.IsDraining()
}

func (g *gates) check(ctx context.Context, instance fleet.Instance) {
	refusal, err := g.whyNeeded(ctx, instance)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.refusals[instance.ID] = refusal; err != nil {
		g.refusals[instance.ID] = drain.WhyUnchecked(err)
	} else if instance.Record.IsDue() {
		g.noteStarting(instance)
	}
}

// whyNeeded takes the third gate before the second: a drain that has left a workload short is not simply tried again.
func (g *gates) whyNeeded(ctx context.Context, instance fleet.Instance) (string, error) {
	m, err := g.machine(ctx, instance)
	if refusal := m.WhyIrreplaceable(time.Now()); err != nil || refusal != "" {
		return refusal, err
	}
	short := slices.DeleteFunc(mark.MovedFrom(m.Node), func(w mark.Moved) bool { return !w.Short })
	shortfall, err := drain.ShortfallOf(ctx, g.cache, m.Node, m.Replacement, short, time.Time{})
	if record := instance.Record; err != nil || shortfall.Reason != "" ||
		instance.Stopped || !record.IsDue() || record.IsDraining() {
		return shortfall.Reason, err
	}
	return drain.WhyStranded(ctx, g.cache, []gate.Machine{m})
}

func (g *gates) machine(ctx context.Context, instance fleet.Instance) (gate.Machine, error) {
	g.mu.Lock()
	m, isRead := g.machines[instance.ID]
	if g.mu.Unlock(); isRead {
		return m, nil
	}
	node, err := g.cache.Client.NodeNamed(ctx, g.nodes[instance.ID].Name, instance.Host)
	m.Node = cmp.Or(node, kube.AbsentNode(instance.Hostname, instance.ID))
	if err != nil {
		return m, err
	}
	if m, err = g.cache.Machine(ctx, m.Node, gate.ReplacementOf(instance.Record), time.Time{}); err == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.machines[instance.ID] = m
	}
	return m, err
}

// noteStarting holds the nodes that the group has launched since the request against the old machine's pods.
func (g *gates) noteStarting(old fleet.Instance) {
	asked := old.Record.Due.Since
	if admitted := old.Record.Progress.Admitted; !admitted.IsZero() && admitted.Before(asked) {
		asked = admitted
	}
	for id := range g.groups[old.Group].Members {
		if instance := g.instances[id]; !instance.Record.IsDue() && !instance.Launched.Before(asked) && g.nodes[id].open {
			g.starting[id] = cmp.Or(g.starting[id], g.machines[old.ID].WhyStillStarting(g.nodes[id].taints))
		}
	}
}
