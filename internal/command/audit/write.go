package audit

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/lifeboat-k8s/lifeboat/internal/audit"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// Write shows a row for each workload, then the findings of each, and then the summary.
func Write(w io.Writer, report audit.Report) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(report.Workloads) == 0 {
		fmt.Fprintln(table, "No workload has a pod on a node.")
		return table.Flush()
	}
	fmt.Fprintln(table, "VERDICT\tWORKLOAD\tREADY\tUNDER KUBECTL\tFINDINGS")
	for _, workload := range report.Workloads {
		verdict, causes := workload.Verdict.String(), []string{}
		if workload.Spot != workload.ScaleIn {
			verdict = fmt.Sprintf("%s on spot, %s on scale-in", workload.Spot, workload.ScaleIn)
		}
		for _, finding := range workload.Findings {
			causes = append(causes, string(finding.Cause))
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n",
			verdict, nameOf(workload), workload.Ready, workload.Kubectl, cmp.Or(strings.Join(causes, ", "), "-"))
	}
	for _, workload := range report.Workloads {
		if len(workload.Findings) > 0 {
			fmt.Fprintf(table, "\n%s\n", nameOf(workload))
		}
		for _, finding := range workload.Findings {
			fix := "Fix"
			if finding.FixIf != "" {
				fix += ", if " + finding.FixIf
			}
			reason := strings.ToUpper(finding.Reason[:1]) + finding.Reason[1:]
			fmt.Fprintf(table, "  %s.\n  %s:\n    %s\n", reason, fix, finding.Fix)
		}
	}
	fmt.Fprintf(table, "\nWorkloads: %d. If any one node goes:\n", len(report.Workloads))
	summarize := func(drainer string, c audit.Counts) {
		fmt.Fprintf(table, "  %s would take down %d, dip %d, and be blocked by %d.\n", drainer, c.Outage, c.Dips, c.Blocks)
	}
	summarize("kubectl drain", report.Summary.Kubectl)
	summarize("lifeboat", report.Summary.Lifeboat)
	if len(report.Unread) > 0 {
		fmt.Fprintf(table, "The verdicts leave out what you may not list: %s.\n", strings.Join(report.Unread, ", "))
	}
	return table.Flush()
}

func nameOf(w audit.Workload) string {
	return printable.Text(w.Kind + " " + w.Namespace + "/" + w.Name)
}
