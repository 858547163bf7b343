package notice

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"testing"
	"unicode/utf8"
)

func FuzzParse(f *testing.F) {
	samples, err := filepath.Glob("../../../events/*.json")
	if err != nil || len(samples) == 0 {
		f.Fatalf("no samples: %v", err)
	}
	for _, path := range samples {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	for _, seed := range []string{
		flatHook, inSNS(flatHook), "[" + flatHook + ",7]", strconv.Quote(flatHook),
		bridged("aws.health", "AWS Health Event", health), `{"body":null}`, `{"detail-type":"x"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		notices, err := Parse([]byte(text))
		for _, n := range notices {
			if n.Reason == "" || len(n.Reason) > 5000 || n.Kind != Ignore && (!IsInstanceID(n.Instance) || n.Time.IsZero()) {
				t.Fatalf("no handler could rely on %+v", n)
			}
		}
		if err != nil || !utf8.ValidString(text) {
			return
		}
		wrapped, _ := json.Marshal(struct{ Body string }{text})
		// One more layer may be one too many.
		if again, err := Parse(wrapped); err == nil && !reflect.DeepEqual(again, notices) {
			t.Fatalf("bare it means %+v, and wrapped %+v", notices, again)
		}
	})
}
