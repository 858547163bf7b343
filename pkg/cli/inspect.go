package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// A finding is an entry of inspect's JSON output.
type finding struct {
	Kind     notice.Kind `json:"kind"`
	Instance string      `json:"instance"`
	Deadline string      `json:"deadline,omitempty"`
	Reason   string      `json:"reason"`
}

func newInspect() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:     "inspect FILE...",
		Short:   "Say what events mean, without a look at the clock, an account or the network",
		Example: "  lifeboat inspect events/*.json",
		Args:    needsFiles,
		RunE: func(command *cobra.Command, paths []string) error {
			write, ok := map[string]func(io.Writer, []finding) error{"table": writeTable, "json": writeJSON[[]finding]}[output]
			if !ok {
				return fmt.Errorf("--output is %q: use table or json", output)
			}
			findings, err := inspect(paths, command.InOrStdin())
			return errors.Join(err, write(command.OutOrStdout(), findings))
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "table", "table or json")
	return command
}

// inspect returns what is readable, together with an error for what is not.
func inspect(paths []string, stdin io.Reader) ([]finding, error) {
	findings := []finding{}
	var problems []error
	for _, path := range paths {
		data, err := readText(path, stdin, notice.MaxSize)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		notices, err := notice.Parse(data)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", path, err))
		}
		for _, n := range notices {
			f := finding{Kind: n.Kind, Instance: n.Instance, Reason: n.Reason}
			if !n.Deadline.IsZero() {
				f.Deadline = n.Deadline.UTC().Format(time.RFC3339)
			}
			findings = append(findings, f)
		}
	}
	return findings, errors.Join(problems...)
}

func writeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(printable.JSON(w))
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func writeTable(w io.Writer, findings []finding) error {
	if len(findings) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KIND\tINSTANCE\tDEADLINE\tREASON")
	for _, f := range findings {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", f.Kind, cmp.Or(f.Instance, "-"), cmp.Or(f.Deadline, "-"), f.Reason)
	}
	return table.Flush()
}
