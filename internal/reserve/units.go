package reserve

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

type (
	// MilliCPU is thousandths of a vCPU.
	MilliCPU int64
	// Bytes is an amount of memory or storage.
	Bytes int64
	// A Share is hundredths of a percent.
	Share int64
)

// Units.
const (
	CPU MilliCPU = 1000

	MB Bytes = 1_000_000
	Mi Bytes = 1 << 20
	Gi Bytes = 1 << 30

	Percent Share = 100
	whole         = 100 * Percent
)

// These lie far above any machine, and keep the sums within 64 bits.
const (
	maxCPU   = 65536 * CPU
	maxBytes = 256 * 1024 * Gi
	maxPods  = 100_000
)

// String is a Kubernetes quantity.
func (m MilliCPU) String() string {
	return resource.NewMilliQuantity(int64(m), resource.DecimalSI).String()
}

// String is a Kubernetes quantity.
func (b Bytes) String() string {
	if b%Mi != 0 && b%MB == 0 {
		return resource.NewQuantity(int64(b), resource.DecimalSI).String()
	}
	return resource.NewQuantity(int64(b), resource.BinarySI).String()
}

// Down rounds to whole Mi.
func (b Bytes) Down() Bytes { return down(b, Mi) }

// Up rounds to whole Mi.
func (b Bytes) Up() Bytes { return down(b+Mi-1, Mi) }

func down[T ~int64](amount, step T) T    { return amount / step * step }
func nearest[T ~int64](amount, step T) T { return down(amount+step/2, step) }

var (
	numberAndUnit = regexp.MustCompile(`^([+-]?(?:\d{1,18}(?:\.\d{1,9})?|\.\d{1,9})) ?([A-Za-z%]*)$`)
	// Memory is made in powers of two, so whoever says GB means Gi.
	binaryUnit = regexp.MustCompile(`(?i)^([kmgt])(?:i|ib|b)$`)

	errNegative = errors.New("it must not be negative")
)

// split takes a number from its unit. Its pattern admits no exponent, which could take long to parse.
func split(text, example string) (number, unit string, err error) {
	parts := numberAndUnit.FindStringSubmatch(strings.Join(strings.Fields(text), " "))
	switch {
	case parts == nil && strings.Contains(text, ","):
		return "", "", fmt.Errorf("a comma is ambiguous: use a decimal point and no separators, as in %s", example)
	case parts == nil:
		return "", "", fmt.Errorf("write it as in %s", example)
	case strings.HasPrefix(parts[1], "-"):
		return "", "", errNegative
	}
	return parts[1], parts[2], nil
}

func isZero(number string) bool { return strings.Trim(number, "+0.") == "" }

// ParseBytes reads a size as people type it.
func ParseBytes(text string) (Bytes, error) {
	number, unit, err := split(text, "16Gi or 512Mi")
	if err != nil || isZero(number) {
		return 0, err
	}
	switch prefix := binaryUnit.FindStringSubmatch(unit); {
	case prefix != nil:
		unit = strings.ToUpper(prefix[1]) + "i"
	case unit == "B":
		unit = ""
	case unit == "k", unit == "M", unit == "G", unit == "T":
	case unit == "":
		return 0, fmt.Errorf("it has no unit: write %[1]sGi or %[1]sMi, or %[1]sB for bytes", number)
	default:
		return 0, fmt.Errorf("the unit %q is unknown or ambiguous: use Mi, Gi or Ti", unit)
	}
	quantity, err := resource.ParseQuantity(number + unit)
	if err != nil || quantity.CmpInt64(int64(maxBytes)) > 0 {
		return 0, fmt.Errorf("it is above the limit of %s", maxBytes)
	}
	return Bytes(quantity.Value()), nil
}

// ParseCPU reads vCPUs, or thousandths of them.
func ParseCPU(text string) (MilliCPU, error) {
	number, unit, err := split(text, "4, 0.5 or 250m")
	if err != nil {
		return 0, err
	}
	if unit != "" && unit != "m" {
		return 0, fmt.Errorf("the unit %q is unknown: write vCPUs as a bare number, or thousandths as in 250m", unit)
	}
	quantity, err := resource.ParseQuantity(number + unit)
	if err != nil || quantity.CmpInt64(int64(maxCPU/CPU)) > 0 {
		return 0, fmt.Errorf("it is above the limit of %s vCPUs", maxCPU)
	}
	return MilliCPU(quantity.MilliValue()), nil
}

// ParsePods reads a node's limit on pods.
func ParsePods(text string) (int, error) {
	pods, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || pods < 1 || pods > maxPods {
		return 0, fmt.Errorf("it must be a positive whole number, up to %d", maxPods)
	}
	return pods, nil
}

// ParseShare reads a percentage.
func ParseShare(text string) (Share, error) {
	number, unit, err := split(text, "6% or 0.25%")
	if err != nil {
		return 0, err
	}
	if unit != "%" && !isZero(number) {
		return 0, errors.New("write a percentage with its sign, as in 6% or 0.25%")
	}
	percent, err := resource.ParseQuantity(number)
	_, decimals, _ := strings.Cut(number, ".")
	if err != nil || percent.CmpInt64(100) > 0 || len(strings.TrimRight(decimals, "0")) > 2 {
		return 0, errors.New("it must be from 0% to 100%, with two decimals at most")
	}
	return Share(percent.ScaledValue(-2)), nil
}
