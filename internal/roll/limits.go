package roll

import (
	"slices"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

// A Limit takes the place of one of a group's, for one roll.
type Limit struct {
	config.Amount
	IsSet bool
}

// ParseLimit takes what lifeboat.yaml does.
func ParseLimit(text string) (Limit, error) {
	amount, err := config.ParseAmount(text)
	return Limit{amount, err == nil}, err
}

// Limits are those that a roll was given.
type Limits struct{ MaxSurge, MaxUnavailable Limit }

// Over lays them over a group's own. It cannot switch on a group that is off, nor hurry a control plane.
// Where one is given as 0, the other is at least 1, or nothing would ever be replaced.
func (l Limits) Over(own config.Limits) config.Limits {
	if own.Off() || own.ControlPlane {
		return own
	}
	if l.MaxSurge.IsSet {
		own.MaxSurge = l.MaxSurge.Amount
	}
	if l.MaxUnavailable.IsSet {
		own.MaxUnavailable = l.MaxUnavailable.Amount
	}
	switch {
	case !own.Off():
	case l.MaxSurge.IsSet:
		own.MaxUnavailable = config.Amount{Value: 1}
	default:
		own.MaxSurge = config.Amount{Value: 1}
	}
	return own
}

// limitsNow goes by the latest request that has any, for as long as one of its instances is due.
func (g Group) limitsNow() config.Limits {
	asking := g.those(func(m Machine) bool { return m.Due.Limits != Limits{} && !m.Untouchable })
	if len(asking) == 0 {
		return g.Limits
	}
	latest := slices.MaxFunc(asking, func(a, b Machine) int { return a.Due.Since.Compare(b.Due.Since) })
	return latest.Due.Limits.Over(g.Limits)
}
