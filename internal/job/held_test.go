package job

import (
	"strings"
	"testing"
	"time"
)

func TestHeldJobKeepsItsFormatAndCarriesNoNotice(t *testing.T) {
	j, err := Decode(`{"lifeboatJob": 1, "held": true, "cluster": "blue", "node": "n.example.com", "spot": true,
		"instance": "i-0123456789abcdef0", "began": "2026-03-01T12:00:00Z", "expires": "2026-03-01T12:05:00Z"}`)
	if err != nil || j.Subject() != "blue/n.example.com" || len(j.Entries) != 1 || j.Instance != "" ||
		j.IsUrgent(j.Began) {
		t.Errorf("got %+v, %v", j, err)
	}
	if _, err := Decode(`{"lifeboatJob": 1, "held": true, "node": "../x", "began": "2026-03-01T12:00:00Z",
		"expires": "2026-03-01T12:05:00Z"}`); err == nil {
		t.Error("a job with no node's name was read")
	}
}

func TestNewHoldWaitsBehindNoJobButItsSuccessorsMerge(t *testing.T) {
	swept := NewHeld("blue", strings.Repeat("n", 253), time.Now())
	fresh := swept
	fresh.Fresh = true
	body, _ := fresh.Encode()
	successor, err := Decode(body)
	if err != nil || successor.MessageGroup() != swept.MessageGroup() || len(swept.MessageGroup()) > 128 {
		t.Errorf("the groups are %s and %s: %v", successor.MessageGroup(), swept.MessageGroup(), err)
	}
	if first, second := fresh.MessageGroup(), fresh.MessageGroup(); first == second || first == swept.MessageGroup() {
		t.Errorf("a new hold shares the group %s", first)
	}
}
