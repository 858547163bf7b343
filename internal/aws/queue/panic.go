package queue

import "github.com/sourcegraph/conc/panics"

// Shield runs one job's work, and turns a panic into a failure of that job's messages alone.
// Goroutines that the work starts must come from conc, which hands their panics to the one that waits.
func (f *Failures) Shield(messageIDs []string, work func()) {
	if recovered := panics.Try(work); recovered != nil {
		for _, id := range messageIDs {
			f.Add(id, "panicked", recovered.AsError())
		}
	}
}
