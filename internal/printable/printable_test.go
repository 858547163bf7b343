package printable

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestJSONKeepsItsValuesAndShowsNoControlCharacter(t *testing.T) {
	const value = "café \x1b[2J \x7f \u009b \u202e \U000e0041"
	var written strings.Builder
	if err := json.NewEncoder(JSON(&written)).Encode(value); err != nil {
		t.Fatal(err)
	}
	var read string
	err := json.Unmarshal([]byte(written.String()), &read)
	want := `"café \u001b[2J \u007f \u009b \u202e \udb40\udc41"` + "\n"
	if err != nil || read != value || written.String() != want {
		t.Errorf("wrote %q, and read %q back: %v", written.String(), read, err)
	}
}
