package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// maxSpans bounds a job. Leaving one out only makes more unknown.
const maxSpans = 4

// A Span is a time for which lifeboat knows the fewest Ready pods that a workload had.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Spans are in order, and apart. A record of an earlier release has none.
type Spans []Span

// with leaves any copy as it is.
func (s Spans) with(more ...Span) (joined Spans) {
	all := slices.Concat(s, more)
	slices.SortFunc(all, func(a, b Span) int { return a.From.Compare(b.From) })
	for _, span := range all {
		if last := len(joined) - 1; last >= 0 && !span.From.After(joined[last].To) {
			joined[last].To = terms.Later(joined[last].To, span.To.UTC())
		} else {
			joined = append(joined, Span{span.From.UTC(), span.To.UTC()})
		}
	}
	return slices.Delete(joined, min(1, len(joined)), min(1, len(joined))+max(0, len(joined)-maxSpans))
}

// End is zero if there are none.
func (s Spans) End() time.Time {
	if len(s) == 0 {
		return time.Time{}
	}
	return s[len(s)-1].To
}

// gap is empty if they leave out no time up to the given one. Nothing reaches a zero time.
func (s Spans) gap(until time.Time) string {
	reaches := !until.IsZero() && !s.End().Before(until)
	switch {
	case len(s) > 1 && reaches:
		return fmt.Sprintf("lifeboat did not see all of it between %s and %s", clock(s[0].To), clock(s[len(s)-1].From))
	case len(s) > 0 && !reaches:
		return "lifeboat did not see all of it after " + clock(s[0].To)
	}
	return ""
}
