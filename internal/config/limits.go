package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxAmount is far above the size of any cluster.
const maxAmount = 100_000

// An Amount is a number of instances, or a percentage of a group.
type Amount struct {
	Value   int
	Percent bool
}

func (a Amount) String() string {
	if a.Percent {
		return strconv.Itoa(a.Value) + "%"
	}
	return strconv.Itoa(a.Value)
}

// Limits say how many of a group's instances may be replaced at a time.
type Limits struct {
	MaxSurge, MaxUnavailable Amount
	ControlPlane             bool
}

// Off is whether planned replacement is switched off.
func (l Limits) Off() bool { return l.MaxSurge.Value == 0 && l.MaxUnavailable.Value == 0 }

// For rounds surge up and unavailability down, but never both to zero.
func (l Limits) For(size int) (surge, unavailable int) {
	switch {
	case l.Off():
		return 0, 0
	case l.ControlPlane:
		return 0, 1
	}
	surge, unavailable = l.MaxSurge.Value, l.MaxUnavailable.Value
	if l.MaxSurge.Percent {
		surge = (surge*max(1, size) + 99) / 100
	}
	if l.MaxUnavailable.Percent {
		unavailable = unavailable * size / 100
	}
	if surge == 0 {
		unavailable = max(1, unavailable)
	}
	return surge, unavailable
}

func (l *Limits) set(surge, unavailable yaml.Node) error {
	return errors.Join(set(&l.MaxSurge, "maxSurge", surge, ParseAmount),
		set(&l.MaxUnavailable, "maxUnavailable", unavailable, ParseAmount))
}

func (g group) setLimits(limits *Limits) error {
	if err := errors.Join(limits.set(g.MaxSurge, g.MaxUnavailable),
		set(&limits.ControlPlane, "controlPlane", g.ControlPlane, boolean)); err != nil {
		return err
	}
	switch {
	case !limits.ControlPlane:
	case !g.MaxSurge.IsZero() && limits.MaxSurge.Value > 0:
		return fmt.Errorf("line %d: maxSurge is set, but a control-plane group never surges: remove it", g.MaxSurge.Line)
	case !g.MaxUnavailable.IsZero():
		// An inherited maxSurge must not keep the group's own zero from switching it off.
		limits.MaxSurge = Amount{}
	case !limits.Off():
		limits.MaxSurge, limits.MaxUnavailable = Amount{}, Amount{Value: 1}
	}
	return nil
}

// ParseAmount takes a number, or a percentage.
func ParseAmount(text string) (Amount, error) {
	number, percent := strings.CutSuffix(text, "%")
	value, err := strconv.Atoi(strings.TrimSpace(number))
	switch {
	case err != nil:
		return Amount{}, errors.New("write a whole number of instances, or a percentage such as 25%")
	case percent && (value < 0 || value > 100):
		return Amount{}, errors.New("it must be from 0% to 100%")
	case value < 0 || value > maxAmount:
		return Amount{}, fmt.Errorf("it must be from 0 to %d", maxAmount)
	}
	return Amount{value, percent}, nil
}
