package history

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// An Errand is a record that waits in a queue for sweep. It is a stored format.
type Errand struct {
	Version int `json:"lifeboatRecord"`
	// Receiver is the one to tell. With none, the errand is to log how long the record's dips lasted.
	Receiver string `json:"receiver,omitempty"`
	Record   Record `json:"record"`
}

// Subject is the same for an errand and its repetitions, and for that of a second job with no more harm to tell of.
func (e Errand) Subject() string {
	identity := []string{e.Record.ID, e.Receiver}
	if e.Record.Outcome == UnderWay {
		identity = append(identity, fmt.Sprint(UnderWay, len(e.Record.LostVolumes)))
	}
	if e.Record.MissedStart && e.Record.Outcome != UnderWay {
		identity = append(identity, "late")
	}
	for _, w := range e.Record.Workloads {
		if w.IsHurt() {
			identity = append(identity, w.Title())
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(identity, "\n"))))
}

// MessageGroup is its own, so that one that fails holds up no other.
func (e Errand) MessageGroup() string { return e.Subject() }

// Encode writes a message body.
func (e Errand) Encode() (string, error) {
	e.Version = Version
	body, err := json.Marshal(e)
	return string(body), err
}

// DecodeErrand reads one.
func DecodeErrand(body string) (e Errand, _ error) {
	if err := json.Unmarshal([]byte(body), &e); err != nil {
		return e, fmt.Errorf("not a drain's record: %w", err)
	}
	if e.Version != Version || e.Record.ID == "" {
		return e, errors.New("not a drain's record that this lifeboat can read")
	}
	return e, nil
}
