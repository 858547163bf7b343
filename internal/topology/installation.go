package topology

import (
	"strings"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

// An Installation is one stack's name. Of several in an account and region, one may be Unnamed.
type Installation string

// Unnamed is the installation that every release has had.
const Unnamed Installation = ""

// InstallationOf is the one that a file describes.
func InstallationOf(settings config.Config) Installation { return Installation(settings.Name) }

func (i Installation) String() string {
	if i == Unnamed {
		return "the unnamed installation"
	}
	return "installation " + string(i)
}

// Suffixed keeps a name that must be unique apart from other installations'.
func (i Installation) Suffixed(name, separator string) string {
	if i == Unnamed {
		return name
	}
	return name + separator + string(i)
}

// MetricNamespace is where CloudWatch files its metrics.
func (i Installation) MetricNamespace() string { return i.Suffixed("Lifeboat", "/") }

// Tag gives an instance, or a group with all its instances, to the installation.
func (i Installation) Tag() (key, value string) {
	if i == Unnamed {
		return ManagedTag, "true"
	}
	return InstallationTag, string(i)
}

// TagText is Tag as KEY=VALUE.
func (i Installation) TagText() string {
	key, value := i.Tag()
	return key + "=" + value
}

// Describe gives a rule's description, which is a stored format.
func (i Installation) Describe(purpose string) string {
	return i.Suffixed("lifeboat", " ") + ": " + purpose
}

// SweptBy takes any rule's description, and names the installation whose sweep the rule starts.
func SweptBy(description string) (_ Installation, isSweep bool) {
	prefix, _, _ := strings.Cut(description, ":")
	i := Installation(strings.TrimSpace(strings.TrimPrefix(prefix, "lifeboat")))
	return i, i.Describe(SweepRule().Purpose) == description
}

// A Claim is what the tags of an instance or a group say of its owner. The zero value is that of no tag.
type Claim struct {
	// IsTagged is true for "lifeboat:managed=false" too, which keeps an instance out of its group's claim.
	IsTagged, IsMade bool
	By               Installation
}

// ClaimIn lets a name win, so that no tags can give an instance to two installations.
func ClaimIn(tags map[string]string) Claim {
	if name := tags[InstallationTag]; name != "" {
		return Claim{IsTagged: true, IsMade: true, By: Installation(name)}
	}
	value, isTagged := tags[ManagedTag]
	return Claim{IsTagged: isTagged, IsMade: value == "true"}
}

// IsAgainst is whether the tags give it to another installation.
func (c Claim) IsAgainst(i Installation) bool { return c.IsMade && c.By != i }
