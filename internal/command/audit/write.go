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
	fmt.Fprintln(table, "VERDICT\tWORKLOAD\tREADY\tUNDER KUBECTL\tBEHIND WEBHOOK\tFINDINGS")
	for _, workload := range report.Workloads {
		verdict, causes := workload.Verdict.String(), []string{}
		if workload.Spot != workload.ScaleIn {
			verdict = fmt.Sprintf("%s on spot, %s on scale-in", workload.Spot, workload.ScaleIn)
		}
		held := workload.Webhook.String()
		if len(workload.NeverPicked) > 0 {
			held += ", if picked"
		}
		for _, finding := range workload.Findings {
			causes = append(causes, string(finding.Cause))
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\n",
			verdict, nameOf(workload), workload.Ready, workload.Kubectl, held, cmp.Or(strings.Join(causes, ", "), "-"))
	}
	for _, workload := range report.Workloads {
		writeFindings(table, workload)
	}
	fmt.Fprintf(table, "\nWorkloads: %d. If any one node goes:\n", len(report.Workloads))
	summarize := func(drainer string, c audit.Counts) {
		fmt.Fprintf(table, "  %s would take down %d, dip %d, and be blocked by %d.\n", drainer, c.Outage, c.Dips, c.Blocks)
	}
	summarize("kubectl drain", report.Summary.Kubectl)
	summarize("kubectl drain behind the webhook", report.Summary.Webhook)
	summarize("lifeboat", report.Summary.Lifeboat)
	if len(report.Unread) > 0 {
		fmt.Fprintf(table, "The verdicts leave out what you may not list: %s.\n", strings.Join(report.Unread, ", "))
	}
	return table.Flush()
}

// writeFindings gives only a command a line of its own, so that whatever stands alone can be pasted.
func writeFindings(w *tabwriter.Writer, workload audit.Workload) {
	if len(workload.Findings)+len(workload.NeverPicked) > 0 {
		fmt.Fprintf(w, "\n%s\n", nameOf(workload))
	}
	for _, finding := range workload.Findings {
		fmt.Fprintf(w, "  %s.\n  Fix", strings.ToUpper(finding.Reason[:1])+finding.Reason[1:])
		if finding.FixIf != "" {
			fmt.Fprintf(w, ", if %s", finding.FixIf)
		}
		if finding.IsCommand {
			fmt.Fprintf(w, ":\n    %s\n", finding.Fix)
		} else {
			fmt.Fprintf(w, ": %s.\n", finding.Fix)
		}
		if finding.WrittenBackBy != "" {
			fmt.Fprintf(w, "  Make that change through %s, which would write it back.\n", finding.WrittenBackBy)
		}
	}
	for _, veto := range workload.NeverPicked {
		fmt.Fprintf(w, "  Its node is never picked by %s, since %s.\n", veto.Autoscaler, veto.Reason)
	}
}

func nameOf(w audit.Workload) string {
	return printable.Text(w.Kind + " " + w.Namespace + "/" + w.Name)
}
