package kube

import (
	"sync/atomic"
	"time"
)

// longestRest is how long an idle connection is trusted. One may die unnoticed while Lambda has the process frozen.
const longestRest = 5 * time.Second

// Idleness says when a client should drop its idle connections. It goes by the wall clock, which no freeze stops.
type Idleness struct{ used atomic.Int64 }

// End notes that a request begins, and reports whether the last one was too long ago.
func (i *Idleness) End() (tooLong bool) {
	return time.Since(time.UnixMilli(i.used.Swap(time.Now().UnixMilli()))) > longestRest
}

// Distrust has the next request find the rest too long.
func (i *Idleness) Distrust() { i.used.Store(0) }
