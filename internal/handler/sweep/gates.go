package sweep

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/alarm"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/gate"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// These leave the time to write what has been found.
const gateTimeout, alarmTimeout = 25 * time.Second, 5 * time.Second

// gates are what one look has found out about the machines that it might end.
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

// A review is what held machines back at one look. Later looks go by it for a while, but begin nothing on its word.
type review struct {
	at       time.Time
	refusals map[string]string
	alarms   alarm.Reading
}

// planRolls plans again until every machine that the plans would begin to replace, or would end, has passed the gates.
func (r *writer) planRolls(ctx context.Context, p inventory) []roll.Plan {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	g := &gates{
		inventory: p, cache: snapshot.Once(ctx, r.client),
		machines: map[string]gate.Machine{}, refusals: map[string]string{}, starting: map[string]string{},
		yields: map[string]bool{},
	}
	defer func() { cancel(); g.cache.Wait() }()
	clock := roll.Clock{Now: time.Now(), Patience: r.Config.ReadyTimeout, Rest: r.Config.SurgeTimeout}
	var unchecked []string
	if clock.Now.Sub(r.at) < topology.ReviewInterval {
		maps.Copy(g.refusals, r.refusals)
	} else {
		r.at, unchecked = clock.Now, r.troubled(p)
		r.readAlarms(ctx)
	}
	for hasReread := false; ; {
		parallel.Each(unchecked, listsAtOnce, func(id string) { g.check(ctx, p.instances[id]) })
		plans := roll.Next(r.forPlanning(g, clock.Now), clock)
		switch unchecked = g.unchecked(plans); {
		case len(unchecked) > 0, g.holdRivalsBack(ctx, plans):
		case !hasReread && g.beginsAny(plans):
			// The gates may have taken a while.
			hasReread = true
			r.readAlarms(ctx)
		default:
			r.refusals = g.refusals
			maps.DeleteFunc(r.refusals, func(_, refusal string) bool { return refusal == "" })
			return plans
		}
	}
}

func (r *writer) readAlarms(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, alarmTimeout)
	defer cancel()
	r.alarms = alarm.Read(ctx, r.Account, r.cluster.Alarms())
}

func (p inventory) beginsAny(plans []roll.Plan) bool {
	return slices.ContainsFunc(plans, func(next roll.Plan) bool {
		return slices.ContainsFunc(next.Steps, p.begins)
	})
}

func (p inventory) begins(step roll.Step) bool { return step.Admits || p.beginsDrain(step) }

// troubled lists the machines to check between turns. The owner of one with a date is told before its turn comes,
// and one that is held up stays so.
func (r *round) troubled(p inventory) (ids []string) {
	for _, instance := range r.ours(p.instances) {
		if record := instance.Record; !instance.Ended && record.IsDue() && (!record.Due.By.IsZero() || record.HeldUp != "") {
			ids = append(ids, instance.ID)
		}
	}
	return ids
}

func (g *gates) unchecked(plans []roll.Plan) (ids []string) {
	for _, next := range plans {
		ids = append(ids, next.Shrink.Discard...)
		for _, step := range next.Steps {
			if g.begins(step) || step.Act == roll.Terminate {
				ids = append(ids, step.ID)
			}
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool {
		_, isChecked := g.refusals[id]
		return isChecked
	})
}

func (p inventory) beginsDrain(step roll.Step) bool {
	return step.Act == roll.Drain && !p.instances[step.ID].Record.IsDraining()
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

func (g *gates) whyNeeded(ctx context.Context, instance fleet.Instance) (string, error) {
	m, err := g.machine(ctx, instance)
	if err != nil {
		return "", err
	}
	return drain.WhyNeeded(ctx, g.cache, m, !instance.Stopped && instance.Record.IsDue() && !instance.Record.IsDraining())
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
