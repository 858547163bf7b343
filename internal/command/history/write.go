package history

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"time"
)

// Write has the drains that are under way last, where a reader of a long list looks.
func Write(w io.Writer, report Report, since time.Time) error {
	out := bufio.NewWriter(w)
	if len(report.Drains) == 0 {
		_, _ = fmt.Fprintf(out, "No such drain has ended since %s.\n", since.UTC().Format(time.RFC3339))
	}
	for _, r := range slices.Concat(report.Drains, report.UnderWay) {
		if err := r.Write(out); err != nil {
			return err
		}
	}
	return out.Flush()
}
