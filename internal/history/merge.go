package history

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/rank"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// Merge joins the lines of each drain, and puts the oldest drain first.
func Merge(lines []Record) []Record {
	byID, byMachine := map[string][]Record{}, map[[2]string][]Record{}
	for _, line := range lines {
		byID[line.ID] = append(byID[line.ID], line)
	}
	for _, lines := range byID {
		r := join(lines)
		machine := [2]string{r.Cluster, cmp.Or(r.Instance, r.Node)}
		byMachine[machine] = append(byMachine[machine], r)
	}
	merged := make([]Record, 0, len(byID))
	for _, records := range byMachine {
		merged = append(merged, absorb(records)...)
	}
	slices.SortFunc(merged, oldestFirst)
	return merged
}

func oldestFirst(a, b Record) int { return cmp.Or(a.Began.Compare(b.Began), cmp.Compare(a.ID, b.ID)) }

// absorb joins those of one machine's records that overlap. Two jobs need not agree on when their drain began.
func absorb(records []Record) (kept []Record) {
	slices.SortFunc(records, oldestFirst)
	for _, r := range records {
		if last := len(kept) - 1; last >= 0 && kept[last].overlaps(r) {
			kept[last] = join([]Record{kept[last], r})
		} else {
			kept = append(kept, r)
		}
	}
	return kept
}

// overlaps takes a record that began in its last second for the same drain only if one of them has no end.
func (r Record) overlaps(later Record) bool {
	return later.Began.Before(r.LastHeard()) ||
		later.Began.Equal(r.LastHeard()) && (r.Outcome == UnderWay || later.Outcome == UnderWay)
}

// byAuthority has last the outcome of a job that saw the drain to its end.
var byAuthority = []Outcome{UnderWay, Interrupted, NoNode, HeldUp, Drained, Incomplete}

// join takes the ending from the line with the most authority: the latest that is under way, or the first to end.
func join(lines []Record) Record {
	slices.SortStableFunc(lines, func(a, b Record) int {
		return cmp.Or(cmp.Compare(slices.Index(byAuthority, a.Outcome), slices.Index(byAuthority, b.Outcome)),
			a.AsOf.Compare(b.AsOf), b.Ended.Compare(a.Ended))
	})
	r := lines[len(lines)-1]
	// A job that never found the node knows only how the drain ended. It may be one that crashed, and forgot.
	for _, line := range slices.Backward(lines) {
		if r.Node == "" && line.Node != "" {
			r.Node, r.LostVolumes = line.Node, line.LostVolumes
			r.VolumesUnknown = line.VolumesUnknown || line.Outcome == UnderWay && len(line.LostVolumes) == 0
		}
	}
	r.Workloads = []Workload{}
	for _, line := range lines {
		r.Workloads = mergeBy(r.Workloads, line.Workloads, Workload.is, Workload.merge)
		r.Began, r.Truncated = terms.Earlier(r.Began, line.Began), r.Truncated || line.Truncated
	}
	// A job that has found no node has seen nothing, and missed nothing that it knows of.
	r.MissedStart = slices.ContainsFunc(lines, func(line Record) bool { return line.MissedStart }) &&
		!slices.ContainsFunc(lines, func(line Record) bool { return !line.MissedStart && line.Outcome != NoNode })
	for i := range r.Workloads {
		if w := &r.Workloads[i]; r.Outcome != UnderWay {
			w.Warning = nil
		}
	}
	return r.settle()
}

// mergeBy writes to the first list.
func mergeBy[T any](merged, more []T, same func(T, T) bool, merge func(T, T) T) []T {
	for _, item := range more {
		if i := slices.IndexFunc(merged, func(known T) bool { return same(known, item) }); i >= 0 {
			merged[i] = merge(merged[i], item)
		} else {
			merged = append(merged, item)
		}
	}
	return merged
}

// merge joins two accounts, which may be those of two jobs. The later one says how things stand.
func (w Workload) merge(later Workload) Workload {
	m, other := later, w
	if w.stopped() > later.stopped() {
		m, other = w, later
	}
	isOtherFirst := len(m.Seen) > 0 && len(other.Seen) > 0 && other.Seen[0].From.Before(m.Seen[0].From)
	if other.Losses() > m.Losses() || m.Reason == "" {
		m.Reason = other.Reason
	}
	for pod, end := range other.Stopped {
		m.note(pod, end)
	}
	m.Left, m.Warning, m.Seen = later.Left, later.Warning, w.Seen.with(later.Seen...)
	m.UID, m.Selector = cmp.Or(m.UID, other.UID), cmp.Or(m.Selector, other.Selector)
	m.RequestsAtRisk = cmp.Or(m.RequestsAtRisk, other.RequestsAtRisk)
	m.PreemptedOn = cmp.Or(m.PreemptedOn, other.PreemptedOn)
	switch {
	case w.Dipped() && later.Dipped():
		last := slices.MaxFunc([]Workload{later, w}, byKnowledgeOfDip)
		m.Ready = max(w.Ready, later.Ready)
		if m.ShortFrom, m.ShortSeconds = terms.Earlier(w.ShortFrom, later.ShortFrom), nil; last.ShortSeconds != nil {
			m.shortUntil(last.ShortFrom.Add(time.Duration(*last.ShortSeconds)*time.Second), last.StillShort)
		}
	case other.Dipped():
		m.Reason, m.Ready, m.FewestReady = other.Reason, other.Ready, other.FewestReady
		m.ShortFrom, m.ShortSeconds, m.StillShort = other.ShortFrom, other.ShortSeconds, other.StillShort
	case !m.Dipped() && other.Ready > 0 && (m.Ready == 0 || isOtherFirst):
		// What was Ready before the drain is known to the first that has had a look.
		m.Ready, m.FewestReady = other.Ready, other.FewestReady
	}
	// An account with no dip may have begun at fewer pods than the other's dip left.
	for _, account := range []Workload{w, later} {
		if m.Dipped() && account.hasCounted() {
			m.FewestReady = min(m.FewestReady, account.FewestReady)
		}
	}
	return m
}

// hasCounted tells a workload with no Ready pod from one that has only been met.
func (w Workload) hasCounted() bool {
	return w.Ready > 0 || slices.ContainsFunc(w.Seen, func(s Span) bool { return s.To.After(s.From) })
}

// byKnowledgeOfDip has last the account that has looked for longest.
func byKnowledgeOfDip(a, b Workload) int {
	return cmp.Or(a.Seen.End().Compare(b.Seen.End()), rank.TrueFirst(a.IsOpen(), b.IsOpen()),
		cmp.Compare(ptr.Deref(a.ShortSeconds, -1), ptr.Deref(b.ShortSeconds, -1)))
}
