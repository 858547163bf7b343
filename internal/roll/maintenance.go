package roll

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// mostEvents keeps the tag within EC2's limit. The earliest are kept.
	mostEvents = 4
	// maintenanceWindow is how long after its date AWS is taken to need for a reboot.
	maintenanceWindow = 2 * time.Hour
)

// A Schedule is the open AWS Health events of an instance, as "ID@SECONDS,ID@SECONDS".
// It is text, so that records can be compared.
type Schedule string

var scheduleFormat = regexp.MustCompile(`^[0-9a-f]{8}@\d{1,11}(,[0-9a-f]{8}@\d{1,11})*$`)

func parseSchedule(text string) (Schedule, error) {
	if !scheduleFormat.MatchString(text) {
		return "", errors.New("not a schedule")
	}
	return Schedule(text), nil
}

func idOf(event string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(event))) }

// Scheduled adds an event, or moves one that is known.
func (d Due) Scheduled(event string, date, now time.Time) Due {
	dates := d.datesWithout(event, date)
	maps.DeleteFunc(dates, func(_ string, at time.Time) bool { return now.Sub(at) > maintenanceWindow })
	dates[idOf(event)] = date
	if d.Cause == "" {
		d = Due{Cause: Maintenance, Since: now}
	}
	return d.with(dates)
}

// Closed drops an event, and with the last one a request that had no other cause.
func (d Due) Closed(event string, date time.Time) Due {
	if d = d.with(d.datesWithout(event, date)); d.Cause == Maintenance && d.By.IsZero() {
		return Due{}
	}
	return d
}

// datesWithout has the other events' dates, by ID. A date that a tag has with no event is taken for
// that of the first event which has it too.
func (d Due) datesWithout(event string, date time.Time) map[string]time.Time {
	dates := map[string]time.Time{}
	for entry := range strings.FieldsFuncSeq(string(d.Events), func(r rune) bool { return r == ',' }) {
		id, text, _ := strings.Cut(entry, "@")
		seconds, _ := strconv.ParseInt(text, 10, 64)
		dates[id] = time.Unix(seconds, 0).UTC()
	}
	if len(dates) == 0 && !d.By.IsZero() {
		dates[idOf("")] = d.By
	}
	if dates[idOf("")].Equal(date) {
		delete(dates, idOf(""))
	}
	delete(dates, idOf(event))
	return dates
}

func (d Due) with(dates map[string]time.Time) Due {
	ids := slices.SortedFunc(maps.Keys(dates), func(a, b string) int {
		return cmp.Or(dates[a].Compare(dates[b]), cmp.Compare(a, b))
	})
	var entries []string
	for _, id := range ids[:min(len(ids), mostEvents)] {
		entries = append(entries, fmt.Sprint(id, "@", max(0, dates[id].Unix())))
	}
	if d.Events, d.By = Schedule(strings.Join(entries, ",")), (time.Time{}); len(ids) > 0 {
		d.By = dates[ids[0]]
	}
	return d
}

// AwaitsMaintenance is whether a retained machine's node has to stay closed. One that has turned Ready
// since the date has had its reboot.
func (r Record) AwaitsMaintenance(readySince, now time.Time) bool {
	by := r.Due.By
	return r.Progress.Stage == Retained && now.Before(by.Add(maintenanceWindow)) && !readySince.After(by)
}

// Keeping says what becomes of a machine that is held up, if AWS has set a date for it.
func (d Due) Keeping(reason string) string {
	if d.By.IsZero() {
		return reason
	}
	return fmt.Sprintf("%s. It is kept through its maintenance at %s, but only a reboot keeps instance store",
		reason, d.By.UTC().Format(time.RFC3339))
}

// mustLeave is whether the machine is taken out of its group whoever's turn it is, since on its date the
// group would terminate it. That is early enough for its replacement to be Ready when its drain has to begin.
func (p *planner) mustLeave(m Machine) bool {
	isNeeded := m.Refusal != "" || m.at(Retained)
	costsNothing := p.Unable == "" && !p.Limits.ControlPlane && !p.Limits.Off() && !p.isLastTarget(m)
	return m.State == InService && !m.at(Reclaimed) && m.Due.GoesRegardless(p.DrainTimeout+p.Patience, p.Now) &&
		(isNeeded || costsNothing)
}

// leave is the one detach that no pause holds back.
func (p *planner) leave(m Machine) {
	if m.DetachedFrom = p.Name; !m.at(Surging) && !m.at(Draining) && !m.at(Retained) {
		heldUp := m.HeldUp
		m.Record = m.At(Surging, p.Now)
		m.HeldUp = heldUp
	}
	p.set(Step{ID: m.ID, Record: m.Record, Act: Detach})
}

// staysRetained lasts until AWS closes or moves the event, or an operator gives a further consent.
// Were the machine given back any sooner, its group would terminate it.
func (p *planner) staysRetained(m Machine) bool {
	return m.at(Retained) && m.Due.GoesRegardless(p.DrainTimeout, p.Now) && !m.Due.Since.After(m.Progress.Since)
}

// endStopped terminates a detached machine that has stopped, unless the cluster needs it back.
func (p *planner) endStopped(m Machine) {
	if m.Refusal == "" {
		p.take(Step{ID: m.ID, Record: m.Record, Act: Terminate})
		return
	}
	if m.at(Reclaimed) {
		m.Due = cmp.Or(m.Due, Due{Cause: Survivor, Since: p.Now})
	}
	if !m.at(Retained) {
		m.Record = m.At(Retained, p.Now)
	}
	p.tell(m, "it has stopped, and is kept until you start it, although a stop wipes instance store: "+m.Refusal)
}

// endRetention gives a running machine back, or to the request that still stands.
func (p *planner) endRetention(m Machine) {
	if m.Progress.Stage, m.HeldUp = Stalled, ""; m.Due.Cause == Survivor && m.Due.By.IsZero() {
		m.Due = Due{}
	}
	p.take(Step{ID: m.ID, Record: m.Record})
}
