package mark

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

const (
	entriesAnnotation = "lifeboat/drain"
	entriesVersion    = 2
)

// storedEntries is a stored format.
type storedEntries struct {
	Version int `json:"version"`
	// Began tells the drain from the node's earlier ones. It outlasts the entry that it came from.
	Began time.Time `json:"began"`
	// SurgeSeconds is for onlookers.
	SurgeSeconds int           `json:"surgeTimeoutSeconds"`
	Entries      terms.Entries `json:"entries"`
}

// version1 had the terms of whichever job wrote last.
type version1 struct {
	Cause              terms.Cause
	Deadline           time.Time
	Regardless, Urgent bool
	Notices            terms.Notices
}

func (v version1) entry(began time.Time) terms.Entry {
	e := terms.Entry{Cause: v.Cause, Began: began, Planned: !v.Urgent && v.Cause != terms.Terminate}
	switch {
	case len(v.Notices) > 0:
		e.Notice = v.Notices[0]
	case v.Regardless:
		e.Notice = terms.Notice{At: began, Deadline: v.Deadline}
	default:
		e.GiveUp = v.Deadline
	}
	return e
}

func storedOn(node metav1.Object) storedEntries {
	var read struct {
		storedEntries
		version1
	}
	switch err := json.Unmarshal([]byte(node.GetAnnotations()[entriesAnnotation]), &read); {
	case err != nil, read.Version < 1, read.Version > entriesVersion:
		return storedEntries{}
	case read.Version == 1:
		read.Entries = terms.Entries{read.entry(read.Began)}
	}
	return read.storedEntries
}

func (s storedEntries) write(node *corev1.Node) {
	s.Version = entriesVersion
	if text, err := json.Marshal(s); err == nil && len(s.Entries) > 0 {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, entriesAnnotation, string(text))
	} else {
		delete(node.Annotations, entriesAnnotation)
	}
}

// EntriesOf lists those that still count.
func EntriesOf(node metav1.Object, now time.Time) terms.Entries {
	return storedOn(node).Entries.Live(now)
}

// TermsOf has no Cause for a node with no entries.
func TermsOf(node metav1.Object, now time.Time) terms.Terms {
	return terms.Of(now, EntriesOf(node, now)...)
}

// SurgeTimeoutOf is that of the drain that first took up the node, or zero.
func SurgeTimeoutOf(node metav1.Object) time.Duration {
	return time.Duration(storedOn(node).SurgeSeconds) * time.Second
}

// BeganOn is zero for a node with no entries.
func BeganOn(node metav1.Object) time.Time { return storedOn(node).Began }

// HasEntries is whether a drain has taken up the node.
func HasEntries(node metav1.Object) bool { return node.GetAnnotations()[entriesAnnotation] != "" }

// Enter writes a drain's own entries beside those of other causes.
func Enter(own terms.Entries, surgeTimeout time.Duration, now time.Time) Mark {
	return whileLeaving(func(node *corev1.Node) {
		s := storedOn(node)
		if len(own) > 0 && !s.Entries.GoOnWith(own, now) {
			s.Began = own[0].Began
		}
		s.Entries, s.SurgeSeconds = s.Entries.Enter(own, now), cmp.Or(s.SurgeSeconds, int(surgeTimeout.Seconds()))
		s.write(node)
	})
}

// Cancel takes one cause's entry off, and leaves the others.
func Cancel(cancelled terms.Entry) Mark {
	return func(node *corev1.Node) {
		if s := storedOn(node); slices.ContainsFunc(s.Entries, cancelled.Is) {
			s.Entries = s.Entries.Without(cancelled)
			s.write(node)
		}
	}
}

// Miss says that a pod is about to be stopped for lack of time.
func Miss(node *corev1.Node) {
	s := storedOn(node)
	s.Entries = s.Entries.Miss()
	s.write(node)
}
