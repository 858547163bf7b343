package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A shape is a kind of mapping in the file.
type shape struct {
	goType, noun, example string
	keys                  []string
}

var shapes = []shape{
	shapeOf[settings]("the top level", "settings such as 'version: 1'"),
	shapeOf[cluster]("a cluster", "'- name: CLUSTER'"),
	shapeOf[group]("a group", "'- name: GROUP'"),
	shapeOf[vpc]("vpc", "'subnets:' and 'securityGroups:'"),
	shapeOf[notification]("a notification", "'- slackSecret: SECRET'"),
	shapeOf[profile]("a profile", "'- name: PROFILE'"),
	shapeOf[scale]("a profile's cpu or memory", "'base: AMOUNT' or 'tiers:'"),
	shapeOf[tier]("a tier", "'- {upTo: SIZE, reserve: 5%}'"),
}

func shapeOf[T any](noun, example string) shape {
	s := shape{goType: reflect.TypeFor[T]().String(), noun: noun, example: example}
	for field := range reflect.TypeFor[T]().Fields() {
		s.keys = append(s.keys, field.Tag.Get("yaml"))
	}
	return s
}

var unknownKey = regexp.MustCompile(`field (.*) not found in type (\S+)`)

// inUsersWords takes Go's types out of the decoder's messages, and adds the likely fix.
func inUsersWords(err error) error {
	words := []string{
		// The decoder leaves out the number of the first line.
		"yaml: found character", "line 1: found character", "yaml: mapping values are not allowed in this context",
		"line 1: a key cannot stand here: check the colons and quotes",
		"yaml: unmarshal errors:\n  ", "", "\n  line", "\nline", "yaml: ", "", "cannot unmarshal", "found",
		"cannot start any token",
		"cannot start anything in YAML: indent with spaces, not tabs, and quote a value that starts with a symbol",
		"mapping values are not allowed in this context",
		"a key cannot stand here: check its indentation, and the colon and space on the line above",
		"did not find expected key", "a key is missing: check the indentation, and that quotes are closed",
		"into []yaml.Node", "in place of a list: put it in [brackets]",
	}
	for _, s := range shapes {
		words = append(words, "into []"+s.goType, "in place of a list of "+s.example,
			"into "+s.goType, "in place of "+s.example)
	}
	return errors.New(
		strings.NewReplacer(words...).Replace(unknownKey.ReplaceAllStringFunc(err.Error(), func(message string) string {
			found := unknownKey.FindStringSubmatch(message)
			i := slices.IndexFunc(shapes, func(s shape) bool { return s.goType == found[2] })
			if i < 0 {
				return message
			}
			return fmt.Sprintf("field %.80s is unknown: %s", found[1], shapes[i].likelyFix(fmt.Sprintf("%.80s", found[1])))
		})))
}

func (s shape) likelyFix(key string) string {
	var homes []string
	for _, other := range shapes {
		if slices.Contains(other.keys, key) {
			homes = append(homes, other.noun)
		}
	}
	distance := func(known string) int {
		return levenshtein.ComputeDistance(strings.ToLower(key), strings.ToLower(known))
	}
	switch nearest := slices.MinFunc(s.keys, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) }); {
	case len(homes) > 0:
		return fmt.Sprintf("it belongs to %s, not to %s: move it, or check its indentation",
			strings.Join(homes, " or "), s.noun)
	case distance(nearest) <= max(2, len(nearest)/3):
		return "did you mean " + nearest + "?"
	}
	return s.noun + " has " + strings.Join(s.keys, ", ")
}
