// Package history finds the records of drains in the functions' logs or in a cluster, and shows them.
package history

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/logbook"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// A Report is history's JSON: add fields, but never rename one or change its meaning.
type Report struct {
	// Drains have ended. Both have the oldest first.
	Drains   []history.Record `json:"drains"`
	UnderWay []history.Record `json:"underWay"`
}

const (
	// silence is how long a drain that is under way may go without a line. It outlasts the tries of a job that crashes.
	silence = 15 * time.Minute
	// searchesAtOnce keeps within CloudWatch's limit on calls.
	searchesAtOnce = 4
)

// A Query picks drains. An empty field picks all.
type Query struct {
	Since time.Time
	// Node is a node's name, or an instance's ID.
	Node                string
	Namespace, Workload string
}

// A search is of one log group. Its end is zero for now.
type search struct {
	group, pattern string
	from, to       time.Time
}

// Find asks CloudWatch for all records of the time, and picks among them here, so that no name enters a pattern.
// It reads routine lines, which are two thirds of all, only for the hours in which they can add something.
func Find(ctx context.Context, account aws.Config, logGroups []string, q Query) (Report, error) {
	client, from := cloudwatchlogs.NewFromConfig(account), q.Since.Add(-silence)
	read := func(searches []search) ([]history.Record, error) {
		lines, err := parallel.Map(searches, searchesAtOnce, func(s search) ([]history.Record, error) {
			return q.findIn(ctx, client, s)
		})
		return slices.Concat(lines...), err
	}
	var main, routine []search
	for _, group := range logGroups {
		pattern := fmt.Sprintf(`{ ($.msg = %q) || ($.msg = %q) }`, history.LogMessage, history.UnderWayMessage)
		main = append(main, search{group: group, pattern: pattern, from: from})
	}
	lines, err := read(main)
	records := history.Merge(lines)
	for hour := range hoursInDoubt(records, lines) {
		for _, group := range logGroups {
			pattern := fmt.Sprintf(`{ $.msg = %q }`, history.RoutineMessage)
			routine = append(routine, search{group, pattern, terms.Later(from, hour), hour.Add(time.Hour - time.Millisecond)})
		}
	}
	if err == nil && len(routine) > 0 {
		var more []history.Record
		more, err = read(slices.DeleteFunc(routine, func(s search) bool { return s.to.Before(s.from) }))
		records = history.Merge(append(more, lines...))
	}
	return q.reportOf(records), err
}

// FindServed reads the records of `lifeboat serve`.
func FindServed(ctx context.Context, client *kube.Client, q Query) (Report, error) {
	book, err := logbook.Read(ctx, client)
	var records []history.Record
	for _, r := range book.Drains {
		if r, isPicked := q.pick(r); isPicked {
			records = append(records, r)
		}
	}
	return q.reportOf(records), err
}

// hoursInDoubt also goes by the last line of each job, since a record no longer shows that one has missed the start.
func hoursInDoubt(records, lines []history.Record) sets.Set[time.Time] {
	hours := sets.New[time.Time]()
	ends := slices.DeleteFunc(slices.Clone(lines), func(r history.Record) bool { return !r.MissedStart })
	for _, r := range append(ends, records...) {
		last := r.LastHeard().Add(topology.NormalDrain().Timeout)
		for hour := r.Began.UTC().Truncate(time.Hour); !r.TellsAll() && hour.Before(last); hour = hour.Add(time.Hour) {
			hours.Insert(hour)
		}
	}
	return hours
}

func (q Query) reportOf(records []history.Record) Report {
	report := Report{[]history.Record{}, []history.Record{}}
	for _, r := range records {
		if r.Outcome == history.UnderWay && time.Since(r.AsOf) > silence {
			r = r.Abandoned()
		}
		switch {
		case !q.isAbout(r), q.Workload != "" && len(r.Workloads) == 0:
		case r.Outcome == history.UnderWay:
			report.UnderWay = append(report.UnderWay, r)
		case !r.Ended.Before(q.Since.Truncate(time.Second)):
			report.Drains = append(report.Drains, r)
		}
	}
	return report
}

// findIn decodes each page while it waits for the next.
func (q Query) findIn(ctx context.Context, client *cloudwatchlogs.Client, s search) ([]history.Record, error) {
	input := &cloudwatchlogs.FilterLogEventsInput{
		LogGroupName: &s.group, StartTime: new(max(0, s.from.UnixMilli())), FilterPattern: &s.pattern,
	}
	if !s.to.IsZero() {
		input.EndTime = new(s.to.UnixMilli())
	}
	var all []*page
	var decoding parallel.Background
	defer decoding.Wait()
	for pages := cloudwatchlogs.NewFilterLogEventsPaginator(client, input); pages.HasMorePages(); {
		out, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("reading log group %s, which needs the right logs:FilterLogEvents: %w", s.group, err)
		}
		p := &page{}
		all = append(all, p)
		decoding.Go(func() { *p = q.decode(out) })
	}
	decoding.Wait()
	var found []history.Record
	for _, p := range all {
		if found = append(found, p.picked...); !p.isReadable {
			return nil, fmt.Errorf("log group %s has a record that this lifeboat cannot read: use a later release", s.group)
		}
	}
	return found, nil
}

type page struct {
	picked     []history.Record
	isReadable bool
}

func (q Query) decode(out *cloudwatchlogs.FilterLogEventsOutput) page {
	p := page{isReadable: true}
	for _, event := range out.Events {
		var line struct{ Record history.Record }
		if json.Unmarshal([]byte(aws.ToString(event.Message)), &line) != nil || line.Record.Version != history.Version {
			return page{}
		}
		if record, isPicked := q.pick(line.Record); isPicked {
			p.picked = append(p.picked, record)
		}
	}
	return p
}

// pick leaves out the record's other workloads, if the query names one.
func (q Query) pick(r history.Record) (history.Record, bool) {
	if q.Workload != "" {
		r.Workloads = slices.DeleteFunc(r.Workloads, func(w history.Workload) bool {
			return w.Name != q.Workload || q.Namespace != "" && w.Namespace != q.Namespace
		})
	}
	// A line that names no node may still be of this one's drain.
	return r, r.Node == "" || q.isAbout(r)
}

func (q Query) isAbout(r history.Record) bool {
	return q.Node == "" || q.Node == r.Node || q.Node == r.Instance
}
