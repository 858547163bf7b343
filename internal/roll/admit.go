package roll

import "slices"

const lastTarget = "detaching it would leave its group's load balancers with no target: " +
	"add an instance to the group, or allow maxUnavailable"

// admit gives the free turns to the most urgent of the due machines, and surges where it may.
func (p *planner) admit() {
	isBroken := p.brokenAt(p.Clock)
	waiting := p.those(func(m Machine) bool {
		return m.IsDue() && m.isPlaced() && !m.at(Draining) && !m.at(Retained) && !m.rests(p.Clock) &&
			(m.Ready || isBroken(m))
	})
	told := false
	for _, m := range waiting {
		if m.Refusal != "" {
			p.tell(m, m.Due.Keeping(m.Refusal))
			continue
		}
		if m.Yields {
			return
		}
		surge, unavailable := p.Limits.For(p.size())
		switch able := p.Unable == ""; {
		case able && len(p.those(Machine.holdsTurn)) < surge && !p.isLastTarget(m):
			m.Record = Record{Due: m.Due, DetachedFrom: p.Name}
			p.take(Step{ID: m.ID, Record: m.At(Surging, p.Now), Act: Detach, Admits: true})
		case able && p.rival.Name == "" && p.unavailableAfter(m, isBroken) <= unavailable:
			m.Record = Record{Due: m.Due}
			p.take(Step{ID: m.ID, Record: m.At(Draining, p.Now), Act: Drain, Admits: true})
		case !told:
			// What holds up the first holds up the rest.
			told = true
			p.tell(m, p.whyWaiting(m, surge))
		case !m.at(Stalled):
			p.tell(m, "")
		}
	}
}

// unavailableAfter lets a broken machine go although others are broken too, since that costs nothing.
func (p *planner) unavailableAfter(m Machine, isBroken func(Machine) bool) int {
	inPlace := len(p.those(func(other Machine) bool { return other.isPlaced() && other.at(Draining) }))
	if isBroken(m) {
		return max(inPlace, p.unavailable()-p.weigh(func(other Machine) bool { return other.IsDue() && isBroken(other) })) + 1
	}
	return max(inPlace, p.unavailable()) + 1
}

func (g Group) isLastTarget(m Machine) bool {
	return g.Balanced && m.Ready && !slices.ContainsFunc(g.Machines, func(other Machine) bool {
		return other.ID != m.ID && other.isPlaced() && other.Ready && !other.at(Draining)
	})
}

// isBusy is whether something is under way that will free a turn, or that is reported itself.
func (g Group) isBusy(c Clock) bool {
	return slices.ContainsFunc(g.Machines, func(m Machine) bool {
		return m.holdsTurn() || m.at(Draining) || m.State.Ends() ||
			m.State.Stays() && !m.Ready && c.Now.Sub(m.Launched) < c.Patience
	})
}

// whyWaiting is empty for a machine that only waits for its turn.
func (p *planner) whyWaiting(m Machine, surge int) string {
	none := func(Machine) bool { return false }
	switch {
	case p.Limits.Off():
		return "planned replacement is switched off: its group's maxSurge and maxUnavailable are both 0"
	case p.Unable != "":
		return p.Unable
	case p.isBusy(p.Clock) || p.rival.isBusy(p.Clock):
		return ""
	case p.rival.Name != "":
		return "the control plane is already short of a node, in group " + p.rival.Name + ": " + p.rival.shortfall(none)
	case surge > 0 && p.isLastTarget(m):
		return lastTarget
	}
	return "its group is already as short of nodes as maxUnavailable allows: " + p.shortfall(none)
}
