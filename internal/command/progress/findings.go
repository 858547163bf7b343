package progress

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/lifeboat-k8s/lifeboat/internal/command/doctor"
	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// WriteFindings gives each a line, and its fix a second.
func WriteFindings(w io.Writer, report doctor.Report) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, f := range report.Checks {
		result := string(f.Result)
		if f.Result == doctor.Failed {
			result = strings.ToUpper(result)
		}
		check := strings.TrimPrefix(string(f.Installation)+"/"+string(f.Check), "/")
		fmt.Fprintf(table, "%s\t%s\t%s\n",
			result, printable.Text(check), printable.Text(strings.TrimPrefix(f.Subject+": "+f.Message, ": ")))
		if f.Fix != "" {
			fmt.Fprintf(table, "\t\t  Fix: %s\n", printable.Text(f.Fix))
		}
	}
	return table.Flush()
}
