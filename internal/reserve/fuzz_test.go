package reserve

import (
	"fmt"
	"testing"
)

// printsAsItReads also refuses a negative amount, which would add to what a node can give.
func printsAsItReads[T ~int | ~int64](t *testing.T, parse func(string) (T, error), text string) {
	t.Helper()
	value, err := parse(text)
	if err != nil {
		return
	}
	if again, err := parse(fmt.Sprint(value)); value < 0 || err == nil && again != value {
		t.Fatalf("%q is %v, which reads as %v", text, value, again)
	}
}

func FuzzAmounts(f *testing.F) {
	for _, seed := range []string{
		"16Gi", "16 GB", "1.5", "250m", "110", "-1Mi", "1e999", "9223372036854775807Ki", "0.5%", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		printsAsItReads(t, ParseBytes, text)
		printsAsItReads(t, ParseCPU, text)
		printsAsItReads(t, ParsePods, text)
		printsAsItReads(t, ParseShare, text)
	})
}
