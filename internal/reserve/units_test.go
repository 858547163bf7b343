package reserve

import (
	"fmt"
	"strings"
	"testing"
)

func TestSizesAsPeopleTypeThem(t *testing.T) {
	for want, texts := range map[Bytes][]string{
		16 * Gi: {
			"16Gi", "16GiB", "16 GB", "16384Mi", "16gb", "16gi", " 16\u00a0GiB\r", "16.0Gi", "+16Gi",
			"16777216 kB", "16384 MB", "17179869184B",
		},
		Gi / 2:         {"0.5Gi", ".5 GB"},
		1024 * Gi:      {"1Ti", "1 TB"},
		16_000_000_000: {"16G", "16000M"},
		0:              {"0", "0Gi"},
	} {
		for _, text := range texts {
			if got, err := ParseBytes(text); got != want || err != nil {
				t.Errorf("%q: got %v, %v, want %v", text, got, err, want)
			}
		}
	}
}

func outcome[T any](parse func(string) (T, error)) func(string) string {
	return func(text string) string {
		value, err := parse(text)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("=%v.", value)
	}
}

func TestParsersGiveTheValueOrNameTheCause(t *testing.T) {
	size, cpu, pods, share := outcome(ParseBytes), outcome(ParseCPU), outcome(ParsePods), outcome(ParseShare)
	for _, tc := range []struct {
		parse      func(string) string
		text, want string
	}{
		{size, "16", "no unit: write 16Gi"},
		{size, "-16Gi", "negative"},
		{size, "-16", "negative"},
		{size, "512m", `"m" is unknown or ambiguous`},
		{size, "16g", `"g" is unknown or ambiguous`},
		{size, "1,5Gi", "comma"},
		{size, "16 384 Mi", "write it as in 16Gi"},
		{size, "", "write it as in 16Gi"},
		{size, "1e999999999", "write it as in 16Gi"},
		{size, "257Ti", "above the limit of 256Ti"},
		{size, "999999999999999999Ti", "above the limit"},
		{cpu, "0.5", "=500m."},
		{cpu, "4000m", "=4."},
		{cpu, "-1", "negative"},
		{cpu, "4Gi", `"Gi" is unknown`},
		{cpu, "999999999999999999", "above the limit"},
		{pods, " 58 ", "=58."},
		{pods, "0", "positive whole number"},
		{pods, "1.5", "positive whole number"},
		{share, "0.25%", "=25."},
		{share, "6 %", "=600."},
		{share, "0", "=0."},
		{share, "0.06", "with its sign"},
		{share, "101%", "from 0% to 100%"},
		{share, "0.125%", "two decimals"},
	} {
		if got := tc.parse(tc.text); !strings.Contains(got, tc.want) {
			t.Errorf("%q: got %q, want %q", tc.text, got, tc.want)
		}
	}
}
