package cli

import (
	"strings"
	"testing"
)

func TestBadArgumentsOfARollAreRefusedBeforeAnyCall(t *testing.T) {
	// Were an argument let through, this would be the next error.
	const nowhere = "--config=no-such-file"
	for want, args := range map[string][]string{
		"name at least one Auto":        {},
		"or pass --instance":            {"a", " "},
		"--instance is empty":           {"a", "--instance="},
		`--instance is "worker-1"`:      {"--instance=i-0a1b2c3d4e5f60718,worker-1"},
		"write a whole number":          {"a", "--max-surge=1.5"},
		"from 0% to 100%":               {"a", "--max-unavailable=150%"},
		"are both 0":                    {"a", "--max-surge=0%", "--max-unavailable=0"},
		"[cancel max-surge] were all":   {"a", "--cancel", "--max-surge=1"},
		"no-such-file: no such file or": {"a", "b\r", "--max-surge= 25 %", "--instance=instance/i-0a1b2c3d4e5f60718\r"},
	} {
		_, err := run("", append([]string{"roll", nowhere}, args...)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}
