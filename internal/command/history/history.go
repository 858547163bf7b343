// Package history finds the records of drains in the functions' logs, and shows them.
package history

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

// A Report is history's JSON: add fields, but never rename one or change its meaning.
type Report struct {
	// Drains have ended. Both have the oldest first.
	Drains   []history.Record `json:"drains"`
	UnderWay []history.Record `json:"underWay"`
}

// silence is how long a drain that is under way may go without a line. It outlasts the tries of a job that crashes.
const silence = 15 * time.Minute

// A Query picks drains. An empty field picks all.
type Query struct {
	Since time.Time
	// Node is a node's name, or an instance's ID.
	Node                string
	Namespace, Workload string
}

// Find asks CloudWatch for all records of the time, and picks among them here, so that no name enters a pattern.
func Find(ctx context.Context, account aws.Config, logGroups []string, q Query) (Report, error) {
	client := cloudwatchlogs.NewFromConfig(account)
	lines, err := parallel.Map(logGroups, parallel.Unlimited, func(group string) ([]history.Record, error) {
		return q.findIn(ctx, client, group)
	})
	report := Report{[]history.Record{}, []history.Record{}}
	for _, r := range history.Merge(slices.Concat(lines...)) {
		if r.Outcome == history.UnderWay && time.Since(r.AsOf) > silence {
			r = r.Abandoned()
		}
		switch {
		case q.Workload != "" && len(r.Workloads) == 0:
		case r.Outcome == history.UnderWay:
			report.UnderWay = append(report.UnderWay, r)
		case !r.Ended.Before(q.Since.Truncate(time.Second)):
			report.Drains = append(report.Drains, r)
		}
	}
	return report, err
}

func (q Query) findIn(
	ctx context.Context, client *cloudwatchlogs.Client, group string,
) (found []history.Record, _ error) {
	pages := cloudwatchlogs.NewFilterLogEventsPaginator(client, &cloudwatchlogs.FilterLogEventsInput{
		LogGroupName: &group, StartTime: new(max(0, q.Since.Add(-silence).UnixMilli())),
		FilterPattern: new(fmt.Sprintf(`{ ($.msg = %q) || ($.msg = %q) }`, history.LogMessage, history.UnderWayMessage)),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("reading log group %s, which needs the right logs:FilterLogEvents: %w", group, err)
		}
		for _, event := range page.Events {
			var line struct{ Record history.Record }
			if err := json.Unmarshal([]byte(aws.ToString(event.Message)), &line); err != nil ||
				line.Record.Version != history.Version {
				return nil, fmt.Errorf("log group %s has a record that this lifeboat cannot read: use a later release", group)
			}
			if record, isPicked := q.pick(line.Record); isPicked {
				found = append(found, record)
			}
		}
	}
	return found, nil
}

// pick leaves out the record's other workloads, if the query names one.
func (q Query) pick(r history.Record) (history.Record, bool) {
	if q.Workload != "" {
		r.Workloads = slices.DeleteFunc(r.Workloads, func(w history.Workload) bool {
			return w.Name != q.Workload || q.Namespace != "" && w.Namespace != q.Namespace
		})
	}
	return r, q.Node == "" || q.Node == r.Node || q.Node == r.Instance
}
