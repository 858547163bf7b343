package roll

// A Shrink gives up the places that were opened for replacements that never came.
type Shrink struct {
	// Unlaunched is how far to lower the desired capacity.
	Unlaunched int
	// Discard lists replacements to terminate, each with its place.
	// Left to itself, the group might keep them and remove an old node.
	Discard []string
}

// takeBack returns detached machines that are no longer due. Attaching raises the desired capacity, so the
// group then shrinks by the replacements that never became nodes. One that did may hold pods, and stays.
func (p *planner) takeBack() Shrink {
	returning := p.those(func(m Machine) bool {
		return m.isSurged() && !m.Untouchable && !m.at(Reclaimed) &&
			(m.at(Returning) || !m.IsDue()) && (!m.Stopped || m.State != Outside)
	})
	before := p.Desired
	var outside []Machine
	for _, m := range returning {
		if m.at(Returning) {
			before = m.Progress.Desired
		}
		if m.State == Outside {
			outside = append(outside, m)
		} else if !m.State.Stays() {
			return Shrink{}
		}
	}
	if len(outside) == 0 {
		shrink := p.shrinkBy(min(len(returning), p.Desired-before))
		for _, m := range returning {
			p.take(Step{ID: m.ID, Record: Record{Due: m.Due}})
		}
		return shrink
	}
	// A group at its maximum has to shrink first.
	room := p.Max - p.Desired
	var shrink Shrink
	if room <= 0 && outside[0].at(Returning) {
		shrink = p.shrinkBy(len(outside))
		room += shrink.Unlaunched + len(shrink.Discard)
	}
	for i, m := range outside {
		step := Step{ID: m.ID, Record: m.Record}
		if !m.at(Returning) {
			step.Record = m.At(Returning, p.Now)
			step.Record.Progress.Desired = before
		}
		if i < room {
			step.Act = Attach
		} else if m.at(Returning) && room <= 0 {
			step.Record.HeldUp = "its group has no room to take it back: " +
				"raise the group's maximum size, or drain and terminate it yourself"
		}
		p.take(step)
	}
	return shrink
}

func (p *planner) shrinkBy(most int) Shrink {
	most = max(0, min(most, p.Desired-p.Min))
	unlaunched := p.Desired - p.weigh(func(m Machine) bool { return m.State.Stays() })
	shrink := Shrink{Unlaunched: max(0, min(most, unlaunched))}
	first := p.firstAdmission(p.Clock)
	for _, m := range p.Machines {
		if m.State.Stays() && !m.isSurged() && !m.Untouchable && m.Refusal == "" &&
			!m.Ready && !m.Launched.Before(first) && shrink.Unlaunched+len(shrink.Discard) < most {
			shrink.Discard = append(shrink.Discard, m.ID)
		}
	}
	return shrink
}
