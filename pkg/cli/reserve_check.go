package cli

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kubelet"
	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// A checkup is the JSON output of reserve --check.
type checkup struct {
	Profile string        `json:"profile"`
	Nodes   []checkedNode `json:"nodes"`
}

type checkedNode struct {
	Name     string         `json:"name"`
	Result   kubelet.Result `json:"result"`
	Reserved quantities     `json:"reserved"`
	Wanted   quantities     `json:"wanted"`
	Reason   string         `json:"reason,omitempty"`
}

func (f *reserveFlags) checkNodes(command *cobra.Command, policy reserve.Policy) error {
	write, ok := map[string]func(io.Writer, checkup) error{"table": writeCheckup, "json": writeJSON[checkup]}[f.output]
	if !ok {
		return fmt.Errorf("--output is %q: with --check, use table or json", f.output)
	}
	selector, err := labels.Parse(f.selector)
	if err != nil {
		return fmt.Errorf("--selector is %q: %w", f.selector, err)
	}
	client, host, err := f.connect(kube.DefaultQPS)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(command.Context(), requestTimeout)
	defer cancel()
	report, results := checkup{Profile: policy.Profile.Name}, map[kubelet.Result]int{}
	err = client.EachNode(ctx, selector.String(), func(node *corev1.Node) {
		finding := kubelet.Check(node, policy)
		results[finding.Result]++
		report.Nodes = append(report.Nodes,
			checkedNode{node.Name, finding.Result, quantitiesOf(finding.Reserved), quantitiesOf(finding.Wanted), finding.Reason})
	})
	if err != nil {
		return explain(err, host)
	}
	if len(report.Nodes) == 0 {
		return fmt.Errorf("no node matches the selector %q", f.selector)
	}
	switch err := write(command.OutOrStdout(), report); {
	case err != nil:
		return err
	case results[kubelet.TooLittle] > 0:
		return fmt.Errorf("%d of %d nodes reserve too little for the profile %s",
			results[kubelet.TooLittle], len(report.Nodes), report.Profile)
	case results[kubelet.Enough] == 0:
		return fmt.Errorf("none of the %d nodes could be compared with the profile %s", len(report.Nodes), report.Profile)
	}
	return nil
}

func writeCheckup(w io.Writer, report checkup) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tCPU\tWANTED\tMEMORY\tWANTED\tSTORAGE\tWANTED\tRESULT")
	for _, node := range report.Nodes {
		result := string(node.Result)
		if node.Reason != "" {
			result += ": " + node.Reason
		}
		has, wants := node.Reserved, node.Wanted
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			node.Name, has.CPU, wants.CPU, has.Memory, wants.Memory, has.Storage, wants.Storage, result)
	}
	return table.Flush()
}
