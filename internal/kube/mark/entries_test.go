package mark

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

func storing(text string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"lifeboat/drain": text}}}
}

func TestStoredEntriesAreReadAndGoWithTheOtherMarks(t *testing.T) {
	const times = `"began":"2026-03-01T12:00:00Z","deadline":"2026-03-01T12:02:00Z","surgeTimeoutSeconds":600`
	const version2 = `{"version":2,"began":"2026-03-01T12:00:00Z",` +
		`"surgeTimeoutSeconds":600,"entries":[{"cause":"manual",` +
		`"began":"2026-03-01T12:00:00Z","leaseEnds":"2026-03-01T12:02:00Z","podSelector":"a=b","force":true}]}`
	ends := noon.Add(2 * time.Minute)
	operator := terms.Entry{
		Cause: terms.Manual, Began: noon, LeaseEnds: ends, PodSelector: "a=b", Consent: terms.Consent{Force: true},
	}
	for stored, want := range map[string]terms.Entry{
		`{"version":1,"cause":"spot","regardless":true,"urgent":true,` + times + `}`: {
			Cause: terms.Spot, Began: noon, Notice: terms.Notice{At: noon, Deadline: ends},
		},
		`{"version":1,"cause":"terminate","regardless":true,` + times +
			`,"notices":[{"at":"2026-03-01T11:59:00Z","deadline":"2026-03-01T12:02:00Z"}]}`: {
			Cause: terms.Terminate, Began: noon, Notice: terms.Notice{At: noon.Add(-time.Minute), Deadline: ends},
		},
		`{"version":1,"cause":"spot",` + times + `}`: {Cause: terms.Spot, Planned: true, Began: noon, GiveUp: ends},
		version2: operator,
	} {
		node := storing(stored)
		if got := EntriesOf(node, noon); !slices.Equal(got, terms.Entries{want}) || SurgeTimeoutOf(node) != 10*time.Minute {
			t.Errorf("got %+v from %s", got, stored)
		}
		if Reopen(node); len(node.Annotations) > 0 {
			t.Errorf("left: %v", node.Annotations)
		}
	}
	written := marked(draining(), Enter(terms.Entries{operator}, 10*time.Minute, noon))
	if got := written.Annotations["lifeboat/drain"]; got != version2 {
		t.Errorf("got %s", got)
	}
}

func TestNoticeThatItsMachineHasOutlivedForcesNoLaterDrain(t *testing.T) {
	hook := func(at time.Time) terms.Entries {
		return terms.Entries{{Cause: terms.Terminate, Began: at, Notice: terms.HookNotice(at, time.Minute, time.Hour)}}
	}
	later := noon.Add(time.Hour)
	node := marked(draining(), Enter(hook(noon), 0, noon))
	if got := TermsOf(node, later); got.Cause != "" {
		t.Errorf("got %+v", got)
	}
	if got := TermsOf(marked(node, Enter(hook(later), 0, later)), later); !got.Deadline.Equal(later.Add(time.Minute)) {
		t.Errorf("got %+v", got)
	}
}

// An event is something that befalls a node.
type event struct {
	name          string
	enter, cancel *terms.Entry
	// pause is how long the hook's clock stands still.
	pause time.Duration
}

func events() []event {
	hook := terms.Entry{Cause: terms.Terminate, Notice: terms.HookNotice(noon, 30*time.Minute, time.Hour)}
	// Sweep's has the earlier deadline, and yet the later middle.
	swept := terms.Entry{
		Cause: terms.Terminate, Notice: terms.HookNotice(noon.Add(9*time.Minute), time.Hour, 20*time.Minute),
	}
	spot := terms.Entry{
		Cause: terms.Spot, Notice: terms.Notice{At: noon.Add(15 * time.Minute), Deadline: noon.Add(17 * time.Minute)},
	}
	plan := terms.Entry{
		Cause: terms.Roll, Planned: true, Notice: terms.Notice{At: noon, Deadline: noon.Add(20 * time.Minute)},
		Consent: terms.Consent{EvictAfterTimeout: true},
	}
	operator := terms.Entry{Cause: terms.Manual, PodSelector: "team=blue", Consent: terms.Consent{IgnoreWaits: true}}
	return []event{
		{name: "hook", enter: &hook},
		{name: "sweep's hook", enter: &swept},
		{name: "spot", enter: &spot},
		{name: "plan", enter: &plan},
		{name: "operator", enter: &operator},
		{name: "cancellation", cancel: &plan},
		{name: "Ctrl-C", cancel: &operator},
		{name: "pause", pause: time.Minute},
	}
}

// Each order is a path through a tree, so that the orders share their beginnings.
func TestNoOrderOfCausesPutsAForcedTimeOffOrLendsAConsent(t *testing.T) {
	t.Parallel()
	var walk func(node *corev1.Node, entered []*terms.Entry, left []event, path string)
	walk = func(node *corev1.Node, entered []*terms.Entry, left []event, path string) {
		for i, e := range left {
			after, entered, path := node, entered, path+", "+e.name
			switch {
			case e.enter != nil:
				enter := Enter(terms.Entries{*e.enter}, 0, noon)
				after, entered = marked(node, enter), append(slices.Clone(entered), e.enter)
				if !maps.Equal(marked(after, enter).Annotations, after.Annotations) {
					t.Fatalf("%s: a duplicate has changed the node", path)
				}
			case e.cancel != nil:
				after = marked(node, Cancel(*e.cancel))
				entered = slices.DeleteFunc(slices.Clone(entered), func(other *terms.Entry) bool { return other == e.cancel })
			default:
				after = marked(node, Enter(EntriesOf(node, noon).Pause(true, noon).Pause(false, noon.Add(e.pause)), 0, noon))
			}
			if fault := judge(TermsOf(node, noon), TermsOf(after, noon), e, entered); fault != "" {
				t.Fatalf("%s: %s", path, fault)
			}
			walk(after, entered, slices.Delete(slices.Clone(left), i, i+1), path)
		}
	}
	walk(draining(), nil, events(), "nothing")
}

func judge(before, after terms.Terms, e event, entered []*terms.Entry) (fault string) {
	for _, toStop := range []time.Duration{0, 30 * time.Second, time.Hour} {
		was, is := before.Notices.ForcedAt(toStop), after.Notices.ForcedAt(toStop)
		hadSetIt := e.cancel != nil && terms.Notices{e.cancel.Notice}.ForcedAt(toStop).Equal(was)
		if !was.IsZero() && !hadSetIt && (is.IsZero() || is.Sub(was) > e.pause) {
			return fmt.Sprintf("the forced time has moved from %v to %v", was, is)
		}
		for _, entry := range entered {
			if own := (terms.Notices{entry.Notice}).ForcedAt(toStop); !own.IsZero() && is.Sub(own) > after.Standstill {
				return fmt.Sprintf("%s's forced time of %v does not hold", entry.Cause, own)
			}
		}
	}
	has := func(cause terms.Cause) bool {
		return slices.ContainsFunc(entered, func(e *terms.Entry) bool { return e.Cause == cause })
	}
	blue, red := after.ConsentFor(labels.Set{"team": "blue"}), after.ConsentFor(labels.Set{"team": "red"})
	if red.IgnoreWaits || blue.IgnoreWaits != has(terms.Manual) || red.EvictAfterTimeout != has(terms.Roll) {
		return fmt.Sprintf("the consents are %+v and %+v", blue, red)
	}
	return ""
}
