package history

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// stored is version 1, which later releases must go on reading.
const stored = `{"lifeboatRecord":1,"receiver":"topic t","record":{"version":1,"id":"i-1/1","cluster":"blue",` +
	`"node":"n1","instance":"i-1","group":"workers","cause":"terminate","began":"2026-03-01T12:00:00Z",` +
	`"ended":"2026-03-01T12:00:09Z","outcome":"drained","reason":"no pod is left to move","workloads":[{` +
	`"namespace":"shop","kind":"StatefulSet","name":"db","uid":"u","selector":"app=db","surged":0,"evicted":1,` +
	`"deleted":0,"left":0,"reason":"why","ready":3,"fewestReady":2,"shortFrom":"2026-03-01T12:00:01Z",` +
	`"shortSeconds":40,"stillShort":true}]}}`

func TestStoredErrandOpensWhole(t *testing.T) {
	e, err := DecodeErrand(stored)
	if again, _ := e.Encode(); err != nil || again != stored {
		t.Fatalf("got %s, %v", again, err)
	}
	got := e.Record.Headline() + "; " + e.Record.DipOf(e.Record.Workloads[0])
	if got != "n1 (i-1, cluster blue, scale-in) drained in 9s; down to 2 of 3 Ready at 12:00:01, still short after 40s" {
		t.Error(got)
	}
	for _, body := range []string{"", "{}", strings.Replace(stored, `Record":1`, `Record":2`, 1)} {
		if _, err := DecodeErrand(body); err == nil {
			t.Errorf("%.30q was read", body)
		}
	}
}

func TestReasonIsThatOfTheFirstPodThatWasLost(t *testing.T) {
	var l Ledger
	open := func(name string) *Entry { return l.Open(Workload{Name: name}) }
	open("surged").Stop(Stop{Pod: "a", Replaced: true, Reason: "replaced"})
	open("failed").FallBack("a quota refuses")
	open("failed").Stop(Stop{Pod: "a", Reason: "its surge has failed"})
	open("failed").Stop(Stop{Pod: "b", Reason: "its surge has failed"})
	open("held").Wait("its budget")
	open("held").Stop(Stop{Pod: "a", Forced: true, Deleted: true, Reason: "time is up"})
	open("watched").Meet("a", true, noon)

	var got []string
	for _, w := range l.Merge(nil).Close(Record{}).Workloads {
		got = append(got, fmt.Sprintf("%s: %s, %s", w.Name, w.Pods(), w.Reason))
	}

	const want = "held: 1 deleted, its budget; then time is up|failed: 2 evicted, a quota refuses|" +
		"surged: 1 surged, replaced"
	if strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}

// A ledger that the last release queued has a count, and no time at which that was seen.
func TestStoredLedgerKeepsItsDipAndGoesOn(t *testing.T) {
	var l Ledger
	if err := json.Unmarshal([]byte(`[{"namespace":"shop","kind":"StatefulSet","name":"db","selector":"app=db",`+
		`"surged":0,"evicted":1,"deleted":0,"left":1,"reason":"why","ready":3,"fewestReady":2,`+
		`"shortFrom":"2026-03-01T12:00:01Z","readyNow":2,"waiting":"its budget"}]`), &l); err != nil {
		t.Fatal(err)
	}
	l[0] = l[0].After(Sighting{Counts: []Count{{At: second(5), Ready: 2}, {At: second(9), Ready: 3}}})

	r := l.Close(Record{Ended: second(9)})
	if got := r.Workloads[0].Pods() + "; " + r.DipOf(r.Workloads[0]); got !=
		"1 evicted, 1 left; down to 2 of 3 Ready at 12:00:01, short for 8s" {
		t.Error(got)
	}
}

func TestLinesOfOneDrainMergeInAnyOrderToTheEndOfItsDip(t *testing.T) {
	w := Workload{Name: "db", Evicted: 1, Ready: 2, ShortFrom: noon}
	old, back := noon.Add(-time.Hour), noon.Add(70*time.Second)
	states := []Workload{
		w, w.Measured([]time.Time{old}, noon.Add(time.Minute)),
		w.Measured([]time.Time{back.Add(time.Minute), back, old}, noon.Add(time.Hour)),
	}
	for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {1, 2, 0}, {0, 2, 1}} {
		var lines []Record
		for _, i := range order {
			lines = append(lines, Record{ID: "one", Workloads: states[i : i+1]})
		}
		if got := Merge(lines); len(got) != 1 || !strings.HasSuffix(got[0].DipOf(got[0].Workloads[0]), ", short for 1m10s") {
			t.Errorf("%v: got %+v", order, got)
		}
	}
}

func TestFullLedgerSaysSo(t *testing.T) {
	var l Ledger
	for i := range 2 * MaxWorkloads {
		l.Open(Workload{Namespace: "shop", Kind: "Job", Name: fmt.Sprint(i)}).Stop(Stop{Reason: strings.Repeat("x", 10_000)})
	}
	r := l.Close(Record{ID: "one"})
	if body, _ := (Errand{Record: r}).Encode(); !r.Truncated || len(body) > 200_000 {
		t.Errorf("%d workloads take %d bytes", len(r.Workloads), len(body))
	}
}

func TestTwoJobsThatStoppedDifferentPodsAddUp(t *testing.T) {
	stopping := func(pods ...string) (l Ledger) {
		for _, pod := range pods {
			l.Open(Workload{Name: "web"}).Stop(Stop{Pod: pod, Replaced: pod != "c"})
		}
		return l
	}
	if got := stopping("a", "b").Merge(stopping("b", "c"))[0]; got.Surged != 2 || got.Evicted != 1 {
		t.Errorf("got %d surged and %d evicted, want 2 and 1", got.Surged, got.Evicted)
	}
}

func TestFewestReadyIsTheLowestThatEitherJobHasSeen(t *testing.T) {
	at := func(seconds int) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }
	dipped := Workload{Ready: 4, FewestReady: 3, ShortFrom: at(4), Seen: Spans{{at(3), at(10)}}}
	for name, c := range map[string]struct {
		other Workload
		want  int
	}{
		"the other began while it was short": {Workload{Ready: 1, FewestReady: 1, Seen: Spans{{noon, at(10)}}}, 1},
		"the other began while it was down":  {Workload{Seen: Spans{{noon, at(10)}}}, 0},
		"the other has had no look":          {Workload{Seen: Spans{{noon, noon}}}, 3},
	} {
		for _, got := range []Workload{dipped.merge(c.other), c.other.merge(dipped)} {
			if got.FewestReady != c.want || got.Ready != 4 || !got.Dipped() {
				t.Errorf("%s: got %+v, want a dip from 4 to %d", name, got, c.want)
			}
		}
	}
}
