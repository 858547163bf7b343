package history

import (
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
	got := e.Record.Headline() + "; " + e.Record.Workloads[0].Dip()
	if got != "n1 (i-1, cluster blue, scale-in) drained in 9s; down to 2 of 3 Ready at 12:00:01, still short after 40s" {
		t.Error(got)
	}
	for _, body := range []string{"", "{}", strings.Replace(stored, `Record":1`, `Record":2`, 1)} {
		if _, err := DecodeErrand(body); err == nil {
			t.Errorf("%.30q was read", body)
		}
	}
}

func TestLedgerTellsADipFromAStopThatASurgeHasCovered(t *testing.T) {
	var l Ledger
	stop := func(name string, ready, usual int, s Stop) {
		e := l.Open("shop", "Deployment", name)
		e.Count(ready, usual)
		s.At, s.WasReady = noon, true
		e.Stop(s)
	}
	stop("surged", 2, 1, Stop{Replaced: true, Reason: "replaced"})
	stop("covered", 2, 1, Stop{Forced: true, Deleted: true, Reason: "time is up"})
	l.Open("shop", "Deployment", "failed").FallBack("a quota refuses")
	stop("failed", 3, 3, Stop{Reason: "its surge has failed"})
	stop("failed", 2, 2, Stop{Reason: "its surge has failed"})
	l.Open("shop", "Deployment", "held").Wait("its budget")
	stop("held", 1, 1, Stop{Forced: true, Deleted: true, Reason: "time is up"})

	var got []string
	for _, w := range l.Merge(nil).Close(Record{}).Workloads {
		got = append(got, fmt.Sprintf("%s: %s, %d of %d, %t, %s",
			w.Name, w.Pods(), w.FewestReady, w.Ready, w.Dipped(), w.Reason))
	}

	const want = "covered: 1 deleted, 1 of 1, false, time is up|failed: 2 evicted, 1 of 3, true, a quota refuses|" +
		"held: 1 deleted, 0 of 1, true, its budget; then time is up|surged: 1 surged, 1 of 1, false, replaced"
	if strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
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
		if got := Merge(lines); len(got) != 1 || !strings.HasSuffix(got[0].Workloads[0].Dip(), ", short for 1m10s") {
			t.Errorf("%v: got %+v", order, got)
		}
	}
}

func TestFullLedgerSaysSo(t *testing.T) {
	var l Ledger
	for i := range 2 * MaxWorkloads {
		l.Open("shop", "Job", fmt.Sprint(i)).Stop(Stop{Reason: strings.Repeat("x", 10_000)})
	}
	r := l.Close(Record{ID: "one"})
	if body, _ := (Errand{Record: r}).Encode(); !r.Truncated || len(body) > 200_000 {
		t.Errorf("%d workloads take %d bytes", len(r.Workloads), len(body))
	}
}

func TestTwoJobsThatStoppedDifferentPodsAddUp(t *testing.T) {
	stopping := func(pods ...string) (l Ledger) {
		for _, pod := range pods {
			l.Open("shop", "Deployment", "web").Stop(Stop{Pod: pod, Replaced: pod != "c"})
		}
		return l
	}
	if got := stopping("a", "b").Merge(stopping("b", "c"))[0]; got.Surged != 2 || got.Evicted != 1 {
		t.Errorf("got %d surged and %d evicted, want 2 and 1", got.Surged, got.Evicted)
	}
}
