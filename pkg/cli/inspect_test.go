package cli

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	spotSample = "../../events/spot-interruption.json"
	spotEntry  = `[
  {
    "kind": "spot",
    "instance": "i-0a1b2c3d4e5f60718",
    "deadline": "2026-01-15T09:32:00Z",
    "reason": "EC2 reclaims it two minutes after the warning"
  }
]
`
)

func run(stdin string, args ...string) (stdout string, err error) {
	var out, ignored bytes.Buffer
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&ignored)
	err = root.Execute()
	return out.String(), err
}

func TestInspectReadsAFileInAnyUnicodeEncoding(t *testing.T) {
	clean, err := os.ReadFile(spotSample)
	if err != nil {
		t.Fatal(err)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{string(clean), "\ufeff" + string(clean), string(utf16)} {
		if got, err := run(text, "inspect", "-", "-o", "json"); err != nil || got != spotEntry {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestInspectPrintsWhatItCanAndFailsForTheRest(t *testing.T) {
	got, err := run("hello", "inspect", "-", spotSample, "missing.json", "-o", "json")
	if got != spotEntry || err == nil || !strings.Contains(err.Error(), "-: not JSON") ||
		!strings.Contains(err.Error(), "missing.json") {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestInspectKeepsControlCharactersOffTheTerminal(t *testing.T) {
	got, err := run(`{"Event":"\u001b[2J\n"}`, "inspect", "-")
	if err != nil || strings.Contains(got, "\x1b") || strings.Count(got, "\n") != 2 {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMisuseNamesTheFix(t *testing.T) {
	for args, want := range map[string]string{
		"inspect": "at least one event file", "replay": "at least one event file", "inspect - -o yaml": "use table or json",
	} {
		if _, err := run("", strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
