package logbook

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/history"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func account(id, node string, began, lasted time.Duration, outcome history.Outcome, w history.Workload) history.Record {
	r := history.Record{Version: 1, ID: id, Node: node, Began: noon.Add(began), Outcome: outcome}
	if r.Ended = r.Began.Add(lasted); outcome == history.UnderWay {
		r.AsOf, r.Ended = r.Ended, time.Time{}
	}
	w.Seen = history.Spans{{From: r.Began, To: r.LastHeard()}}
	r.Workloads = []history.Workload{w}
	return r
}

func TestReceiverHearsOnceOfEachWarningAndEndWhicheverReplicaTellsOfIt(t *testing.T) {
	var book Book
	expect := func(at time.Duration, want int, accounts ...history.Record) {
		t.Helper()
		book.Add(noon.Add(at), accounts...)
		news, told := book.News("slack", false, noon.Add(at))
		if book.Told = append(book.Told, told...); len(news) != want {
			t.Errorf("after %v: got %+v", at, news)
		}
	}
	stuck := history.Workload{Name: "web", Left: 1, Warning: &history.Warning{Pod: "web-1"}}
	surged := history.Workload{Name: "web", Surged: 1}

	expect(time.Minute, 1, account("second", "n", 5*time.Second, 50*time.Second, history.UnderWay, stuck))
	expect(2*time.Minute, 0, account("first", "n", 0, 2*time.Minute, history.UnderWay, stuck))
	expect(3*time.Minute, 0, account("first", "n", 0, 3*time.Minute, history.Drained, surged))
	if news, _ := book.News("pager", true, noon.Add(4*time.Minute)); len(news) > 0 {
		t.Errorf("%+v is no trouble", news)
	}
	expect(4*time.Minute, 1)
	expect(5*time.Minute, 0, account("second", "n", 5*time.Second, 3*time.Minute, history.Drained, surged))
	expect(7*time.Minute, 1, account("next", "n", 5*time.Minute, time.Minute, history.Drained, surged))
	expect(2*time.Hour, 0)
	if len(book.Drains) != 2 || len(book.Told) > 0 {
		t.Errorf("got %+v", book)
	}
}

func TestFullBookForgetsItsOldestDrains(t *testing.T) {
	for reasonBytes, wantAll := range map[int]bool{1: true, 2000: false} {
		var book Book
		var records []history.Record
		dice := rand.NewChaCha8([32]byte{})
		for i := range 600 {
			reason := make([]byte, reasonBytes)
			_, _ = dice.Read(reason)
			records = append(records, account(fmt.Sprint(i), fmt.Sprint("n", i), time.Duration(i)*time.Minute, time.Second,
				history.Drained, history.Workload{Reason: hex.EncodeToString(reason)}))
		}
		book.Add(noon, records...)

		data, encodeErr := book.encode()
		got, err := decode(data)

		if kept := len(got.Drains); errors.Join(encodeErr, err) != nil || len(data) > mostBytes || kept < 50 ||
			(kept == mostDrains) != wantAll || got.Drains[kept-1].Node != "n599" {
			t.Errorf("got %d drains in %d bytes, %v, %v", kept, len(data), encodeErr, err)
		}
	}
}

func TestStoredBookIsReadAndALaterOneIsLeftAlone(t *testing.T) {
	read := func(version int) (Book, error) {
		var data bytes.Buffer
		packer := gzip.NewWriter(&data)
		_, err := fmt.Fprintf(packer, `{"version": %d, "claimed": "2026-03-01T12:00:00Z",
			"drains": [{"version": 1, "id": "a", "node": "n", "began": "2026-03-01T12:00:00Z", "ended": "2026-03-01T12:01:00Z"}],
			"told": [{"receiver": "slack", "node": "n", "at": "2026-03-01T12:00:00Z", "workload": "w"}]}`, version)
		if err := errors.Join(err, packer.Close()); err != nil {
			t.Fatal(err)
		}
		return decode(data.Bytes())
	}
	if got, err := read(1); err != nil || !got.Claimed.Equal(noon) ||
		got.Told[0] != (Telling{"slack", "n", noon, "w"}) || !got.Told[0].isOf(got.Drains[0]) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := read(2); err == nil {
		t.Error("a later version would be overwritten")
	}
}
