package queue

import "github.com/lifeboat-k8s/lifeboat/internal/parallel"

// Shield runs one job's work, and turns a panic into a failure of that job's messages alone.
// Goroutines that the work starts must come from package parallel, which hands their panics to the one that waits.
func (f *Failures) Shield(messageIDs []string, work func()) {
	if err := parallel.Try(work); err != nil {
		for _, id := range messageIDs {
			f.Add(id, "panicked", err)
		}
	}
}
