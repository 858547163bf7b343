package history

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// Write gives each drain a line, and each of its workloads one below that.
func Write(w io.Writer, report Report, since time.Time) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(report.Drains) == 0 {
		fmt.Fprintf(table, "No such drain has ended since %s.\n", since.UTC().Format(time.RFC3339))
	}
	for _, r := range report.Drains {
		fmt.Fprintln(table, r.Began.UTC().Format(time.RFC3339), r.Headline())
		for _, workload := range r.Workloads {
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n",
				workload.Title(), workload.Pods(), workload.Dip(), printable.Text(workload.Reason))
		}
		if r.Truncated {
			fmt.Fprintf(table, "  Only its first %d workloads were recorded.\n", history.MaxWorkloads)
		}
	}
	return table.Flush()
}
