// Package logbook keeps the records of `lifeboat serve` in its cluster, and what its receivers have heard of them.
package logbook

import (
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
)

const (
	version = 1
	// mostDrains bounds the work of reading a book.
	mostDrains = 500
	// settling lets the second replica add its account, and staleAfter ends the tries to tell of a drain.
	settling, staleAfter = 10 * time.Second, time.Hour
)

// A Book is a stored format: add fields, but never rename one or change its meaning.
type Book struct {
	Version int `json:"version"`
	// Drains has the oldest first.
	Drains []history.Record `json:"drains"`
	Told   []Telling        `json:"told,omitempty"`
	// Claimed is when a replica last took it upon itself to send messages.
	Claimed time.Time `json:"claimed,omitzero"`
}

// A Telling is that a receiver has heard of a drain's end, or with Workload of a warning.
// The drain is the node's at that time, since its ID can change when accounts are merged.
type Telling struct {
	Receiver string    `json:"receiver"`
	Node     string    `json:"node"`
	At       time.Time `json:"at"`
	Workload string    `json:"workload,omitempty"`
}

func (t Telling) isOf(r history.Record) bool {
	return t.Node == r.Node && !t.At.Before(r.Began) && !t.At.After(r.LastHeard())
}

// Add merges accounts into the book, which forgets its oldest drains to make room.
func (b *Book) Add(now time.Time, records ...history.Record) {
	b.Drains = history.Merge(append(b.Drains, records...))
	b.Drains = b.Drains[max(0, len(b.Drains)-mostDrains):]
	b.Told = slices.DeleteFunc(b.Told, func(t Telling) bool {
		i := slices.IndexFunc(b.Drains, t.isOf)
		return i < 0 || now.Sub(b.Drains[i].LastHeard()) >= staleAfter
	})
}

// IsRecent is whether a drain may yet have to be told of, or be measured.
func (b Book) IsRecent(now time.Time, within time.Duration) bool {
	return slices.ContainsFunc(b.Drains, func(r history.Record) bool { return now.Sub(r.LastHeard()) < within })
}

// News is what a receiver has yet to hear, and what to add to Told once it has.
func (b Book) News(receiver string, onlyTrouble bool, now time.Time) (news []history.Record, told []Telling) {
	for _, r := range b.Drains {
		isNew := func(workload string) bool {
			if slices.ContainsFunc(b.Told, func(t Telling) bool {
				return t.Receiver == receiver && t.Workload == workload && t.isOf(r)
			}) {
				return false
			}
			told = append(told, Telling{receiver, r.Node, r.Began, workload})
			return true
		}
		switch age := now.Sub(r.LastHeard()); {
		case age >= staleAfter:
		case r.Outcome == history.UnderWay:
			r.Workloads = slices.DeleteFunc(slices.Clone(r.Workloads), func(w history.Workload) bool {
				return w.Warning == nil || !isNew(w.Title())
			})
			if len(r.Workloads) > 0 {
				news = append(news, r)
			}
		case age >= settling && (r.HasTrouble() || !onlyTrouble && slices.ContainsFunc(r.Workloads, hasMoved)) && isNew(""):
			news = append(news, r)
		}
	}
	return news, told
}

func hasMoved(w history.Workload) bool { return w.Surged+w.Losses() > 0 }
