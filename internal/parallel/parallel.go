// Package parallel is the one way in which lifeboat fans out. A panic is raised in the caller, once all work has ended.
package parallel

import (
	"cmp"

	"github.com/sourcegraph/conc"
	"github.com/sourcegraph/conc/iter"
	"github.com/sourcegraph/conc/panics"
)

// Unlimited is the limit that takes up all items at once.
const Unlimited = 0

// Map works on so many items at a time, taking them up in order. A failure stops no other, and the first is returned.
func Map[T, R any](items []T, limit int, work func(T) (R, error)) ([]R, error) {
	results, errs := make([]R, len(items)), make([]error, len(items))
	iter.Iterator[T]{MaxGoroutines: cmp.Or(limit, len(items))}.ForEachIdx(items, func(i int, item *T) {
		results[i], errs[i] = work(*item)
	})
	return results, cmp.Or(errs...)
}

// Each is Map for work that has no result.
func Each[T any](items []T, limit int, work func(T)) {
	iter.Iterator[T]{MaxGoroutines: cmp.Or(limit, len(items))}.ForEach(items, func(item *T) { work(*item) })
}

// Do runs different kinds of work at once.
func Do(work ...func()) { Each(work, Unlimited, func(run func()) { run() }) }

// Background is work that goes on beside its caller, until that calls Wait.
type Background = conc.WaitGroup

// Try turns a panic into an error.
func Try(work func()) error { return panics.Try(work).AsError() }
