package progress

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/lifeboat-k8s/lifeboat/internal/command/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// WritePlan shows a dry run.
func WritePlan(w io.Writer, report drain.Report) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tPOD\tDECISION\tREASON")
	for _, node := range report.Nodes {
		if len(node.Pods) == 0 {
			fmt.Fprintf(table, "%s\t-\t-\tit has no pods\n", node.Name)
		}
		for _, pod := range node.Pods {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", node.Name, nameOf(pod), pod.Decision, printable.Text(pod.Reason))
		}
	}
	has := func(fits func(drain.Pod) bool) bool {
		return slices.ContainsFunc(report.Nodes, func(node drain.Node) bool { return node.Count(fits) > 0 })
	}
	isBlocked, isRefused := has(drain.Pod.IsBlocked), has(drain.Pod.IsRefused)
	switch fmt.Fprintln(table); {
	case len(report.Dips) > 0:
		fmt.Fprintln(table, "These workloads will dip, as will any whose surge fails:")
	case !isBlocked && !isRefused && report.Room != nil && report.Room.Fits:
		fmt.Fprintln(table, "No workload will dip.")
	}
	for _, dip := range report.Dips {
		fmt.Fprintln(table, printable.Text(fmt.Sprintf("  %s %s/%s: %s", dip.Kind, dip.Namespace, dip.Name, fateOf(dip))))
	}
	if isBlocked {
		fmt.Fprintln(table, "The blocked pods will keep running, and the drain will fail.")
	}
	if isRefused {
		fmt.Fprintln(table, "The drain will not start while it would refuse a pod. What those would cost is left out here.")
	}
	for _, line := range roomLines(report.Room) {
		fmt.Fprintln(table, printable.Text(line))
	}
	if len(report.Unread) > 0 {
		fmt.Fprintf(table, "This leaves out what you may not list: %s.\n", strings.Join(report.Unread, ", "))
	}
	fmt.Fprintln(table, "This was a dry run: nothing was written.")
	return table.Flush()
}

func fateOf(dip plan.Dip) string {
	var parts []string
	if dip.Evicted > 0 {
		parts = append(parts, fmt.Sprintf("%d of its %d Ready pods will be evicted first", dip.Evicted, dip.Ready))
	}
	if dip.AtOnce < dip.Evicted {
		parts = append(parts, fmt.Sprintf("%d at a time", dip.AtOnce))
	}
	if dip.Preempted > 0 {
		parts = append(parts, fmt.Sprintf("%d of its %d Ready pods will be preempted", dip.Preempted, dip.Ready))
	}
	return strings.Join(parts, ", ")
}

func roomLines(room *drain.Room) []string {
	if room == nil || room.Need.Pods == 0 {
		return nil
	}
	amount := func(a drain.Amount) string {
		return fmt.Sprintf("cpu %s, memory %s, pods %d", a.CPU, a.Memory, a.Pods)
	}
	lines := []string{
		"Room that the pods need: " + amount(room.Need),
		fmt.Sprintf("Free on %d of the %d remaining nodes that could run them: %s",
			room.NodesRead, room.Nodes, amount(room.Free)),
	}
	if room.Rivals > 0 {
		lines = append(lines, fmt.Sprintf("Pods of other leaving nodes that come first: %d", room.Rivals))
	}
	if !room.Fits {
		lines = append(lines, "Warning: these pods will not fit, unless nodes are added:")
	}
	for _, pod := range room.Unplaced {
		lines = append(lines, "  "+pod)
	}
	return lines
}

// WriteSummary has each node's record, counts what became of the pods, and lists those for which left holds.
func WriteSummary(w io.Writer, report drain.Report, left func(drain.Pod) bool) {
	for _, node := range report.Nodes {
		if node.Record != nil {
			_ = node.Record.Write(w)
		}
	}
	var totals []string
	for _, result := range []drain.Result{drain.Surged, drain.Evicted, drain.Deleted, drain.Ended, drain.Ignored} {
		total := 0
		for _, node := range report.Nodes {
			total += node.Count(drain.Has(result))
		}
		if total > 0 {
			totals = append(totals, fmt.Sprintf("%d %s", total, result))
		}
	}
	if len(totals) > 0 {
		PrintLine(w, "Pods: "+strings.Join(totals, ", "))
	}
	for _, node := range report.Nodes {
		if node.Error != "" {
			PrintLine(w, fmt.Sprintf("Trouble with %s: %s", node.Name, node.Error))
		}
		for _, pod := range node.Pods {
			switch {
			case !left(pod):
			case pod.Stopping:
				PrintLine(w, fmt.Sprintf("Left on %s: %s: it is stopping", node.Name, nameOf(pod)))
			case pod.Result == drain.Released:
				PrintLine(w, fmt.Sprintf("Left on %s, and still released: %s: %s", node.Name, nameOf(pod), pod.Reason))
			default:
				PrintLine(w, fmt.Sprintf("Left on %s: %s: %s", node.Name, nameOf(pod), pod.Reason))
			}
		}
	}
}
