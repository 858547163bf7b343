package witness

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// lag is how far apart two watches may see one change on a busy machine.
const lag = 2 * time.Second

// A Record is what a program reads of lifeboat's account of one drain.
type Record struct {
	Node, Unknown string
	Began, Ended  time.Time
	Workloads     []Account
}

// Doubts is all that it calls unknown.
func (r Record) Doubts() string {
	doubts := []string{r.Unknown}
	for _, a := range r.Workloads {
		if a.Unknown != "" {
			doubts = append(doubts, a.Name+": "+a.Unknown)
		}
	}
	return strings.Join(doubts, "; ")
}

// An Account is a record's, of one workload.
type Account struct {
	Kind, Name, Unknown     string
	Ready, FewestReady      int
	Evicted, Deleted, Ended int
	ShortFrom               time.Time
	Seen                    []struct{ From, To time.Time }
}

// A Tally counts the records and accounts that were compared, and those of them that say that something is unknown.
type Tally struct{ Records, UnknownRecords, Accounts, UnknownAccounts int }

// Add sums two.
func (t Tally) Add(u Tally) Tally {
	return Tally{
		t.Records + u.Records, t.UnknownRecords + u.UnknownRecords,
		t.Accounts + u.Accounts, t.UnknownAccounts + u.UnknownAccounts,
	}
}

func (t Tally) String() string {
	return fmt.Sprintf("%d records were held against the witness: %d say unknown, for %d of their %d workloads",
		t.Records, t.UnknownRecords, t.UnknownAccounts, t.Accounts)
}

// Check lists where the records differ from what the witness saw.
func (r Report) Check(records []Record) (tally Tally, findings []string) {
	for _, record := range records {
		unknown := 0
		for _, account := range record.Workloads {
			if finding := r.checkCounts(record, account); account.Unknown != "" {
				unknown++
			} else if finding != "" {
				findings = append(findings, fmt.Sprintf("%s: %s: %+v", record.Node, finding, account))
			}
		}
		for _, stop := range r.Stops {
			if finding := r.checkStop(record, stop); finding != "" {
				findings = append(findings, record.Node+": "+finding)
			}
		}
		tally = tally.Add(Tally{1, min(1, len(record.Doubts())), len(record.Workloads), unknown})
	}
	return tally, findings
}

// checkCounts leaves out a pod with no controller, whose namesakes the witness counts with it.
func (r Report) checkCounts(record Record, a Account) string {
	if a.Kind == "Pod" || r.Counts[a.Name] == nil {
		return ""
	}
	if len(a.Seen) == 0 {
		return "it was never seen, and is not called unknown"
	}
	from, to := a.Seen[0].From, a.Seen[len(a.Seen)-1].To
	if !a.ShortFrom.IsZero() {
		// A dip is followed beyond its drain.
		to = time.Now()
	}
	atFirst := min(r.Counts[a.Name][0].Ready, r.LowestBetween(a.Name, from.Add(-lag), from.Add(lag)))
	surely := r.LowestBetween(a.Name, from.Add(lag), record.Ended.Add(-lag))
	possibly := min(a.Ready, r.LowestBetween(a.Name, from.Add(-lag), to.Add(lag)))
	switch {
	case a.Ready < atFirst:
		return fmt.Sprint("the witness saw more Ready pods at first: ", atFirst)
	case a.FewestReady > surely && record.Ended.Sub(from) > 2*lag, a.FewestReady < possibly:
		return fmt.Sprintf("the fewest that the witness saw were from %d to %d", possibly, surely)
	case a.ShortFrom.IsZero() != (a.FewestReady == a.Ready):
		return "its counts and its dip disagree"
	}
	return ""
}

// checkStop holds a record to each pod of its node whose going left a workload short.
func (r Report) checkStop(record Record, stop Stop) string {
	workload := WorkloadOf(stop.Pod)
	left := stop.Ready[workload]
	if stop.Pod.Spec.NodeName != record.Node || !stop.WasReady || left >= r.Counts[workload][0].Ready ||
		stop.At.Before(record.Began.Add(-lag)) || stop.At.After(record.Ended) || record.Unknown != "" {
		return ""
	}
	i := slices.IndexFunc(record.Workloads, func(a Account) bool {
		return a.Name == stop.Pod.Name || a.Name == workload ||
			a.Kind == "Job" && strings.HasPrefix(stop.Pod.Name, a.Name+"-")
	})
	if i < 0 {
		return "it does not tell of pod " + stop.Pod.Name + ", whose going left its workload short"
	}
	if a := record.Workloads[i]; a.Unknown == "" &&
		(a.FewestReady > left || a.ShortFrom.IsZero() && a.Evicted+a.Deleted+a.Ended == 0) {
		return fmt.Sprintf("the going of pod %s left %d Ready: %+v", stop.Pod.Name, left, a)
	}
	return ""
}
