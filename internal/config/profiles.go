package config

import (
	"errors"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

type (
	profile struct {
		Name    yaml.Node `yaml:"name"`
		Field   yaml.Node `yaml:"field"`
		CPU     scale     `yaml:"cpu"`
		Memory  scale     `yaml:"memory"`
		Storage yaml.Node `yaml:"ephemeralStorage"`
	}
	scale struct {
		Base   yaml.Node `yaml:"base"`
		PerPod yaml.Node `yaml:"perPod"`
		Tiers  []tier    `yaml:"tiers"`
	}
	tier struct {
		UpTo    yaml.Node `yaml:"upTo"`
		Reserve yaml.Node `yaml:"reserve"`
	}
)

// A profile's name goes into tags, and into files that a shell reads.
var profileName = regexp.MustCompile(`^[0-9a-z][0-9a-z._-]{0,62}$`)

func checkProfiles(entries []profile) ([]reserve.Profile, error) {
	profiles := names{
		kind: "profile", valid: profileName,
		rule: "up to 63 lower-case letters, digits, '.', '-' and '_'", lines: map[string]int{},
	}
	var checked []reserve.Profile
	var problems []error
	for i, entry := range entries {
		p, position := reserve.Profile{Own: &reserve.Scales{}}, fmt.Sprintf("profile %d", i+1)
		problems = append(problems,
			profiles.add(&p.Name, entry.Name, at(entry, position)),
			set(&p.Field, "field", entry.Field, kubeletField),
			setScale(&p.Own.CPU, entry.CPU, reserve.ParseCPU, "the cpu of "+position, at(entry, "")),
			setScale(&p.Own.Memory, entry.Memory, reserve.ParseBytes, "the memory of "+position, at(entry, "")),
			set(&p.Own.Storage, "ephemeralStorage", entry.Storage, reserve.ParseBytes))
		if _, err := reserve.Find(p.Name, nil); err == nil || p.Name == reserve.None().Profile {
			problems = append(problems,
				fmt.Errorf("line %d: the profile name %q is built in: choose another", entry.Name.Line, p.Name))
		}
		if entry.Field.IsZero() {
			problems = append(problems,
				fmt.Errorf("%s has no field: add 'field: systemReserved' or 'field: kubeReserved'", at(entry, position)))
		}
		checked = append(checked, p)
	}
	return checked, errors.Join(problems...)
}

func kubeletField(text string) (reserve.Field, error) {
	if field := reserve.Field(text); field == reserve.SystemReserved || field == reserve.KubeReserved {
		return field, nil
	}
	return "", errors.New("write systemReserved or kubeReserved")
}

func setScale[T ~int64](
	target *reserve.Scale[T], entry scale, amount func(string) (T, error), position, line string,
) error {
	problems := []error{set(&target.Base, "base", entry.Base, amount), set(&target.PerPod, "perPod", entry.PerPod, amount)}
	if entry.Base.IsZero() && entry.PerPod.IsZero() && len(entry.Tiers) == 0 {
		return fmt.Errorf("%s is missing: give it base, perPod or tiers", line+position)
	}
	var previous T
	for i, listed := range entry.Tiers {
		var t reserve.Tier[T]
		err := errors.Join(set(&t.UpTo, "upTo", listed.UpTo, amount),
			set(&t.Share, "reserve", listed.Reserve, reserve.ParseShare))
		switch {
		case err != nil:
		case listed.Reserve.IsZero():
			err = fmt.Errorf("%s %d of %s lacks its share, such as 'reserve: 5%%'", at(listed, "tier"), i+1, position)
		case listed.UpTo.IsZero() && i < len(entry.Tiers)-1:
			err = fmt.Errorf("line %d: this tier has no upTo, which only the last may leave out", listed.Reserve.Line)
		case !listed.UpTo.IsZero() && t.UpTo <= previous:
			err = fmt.Errorf("line %d: upTo is %q: it must be above %v, where the tier begins",
				listed.UpTo.Line, text(listed.UpTo), previous)
		}
		previous, target.Tiers, problems = t.UpTo, append(target.Tiers, t), append(problems, err)
	}
	return errors.Join(problems...)
}
