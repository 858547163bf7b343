// Package iam judges recorded calls by the policies in a synthesized template.
// It knows only the parts of IAM's language that those use, and refuses the rest.
package iam

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// A Statement allows actions on resources, where all its conditions hold.
type Statement struct {
	Actions, Resources []string
	Conditions         []Condition
}

// A Condition compares one key of a call.
type Condition struct {
	Operator, Key string
	Values        []string
}

// Policies are the statements of each function's role, by the function's name.
type Policies map[string][]Statement

// A Right is the unit of which none may go unused.
// Detail is a resource that is no group or instance, or a pattern of tag keys.
type Right struct{ Function, Action, Detail string }

// Rights lists all that the policies give.
func (p Policies) Rights() map[Right]bool {
	rights := map[Right]bool{}
	for function, statements := range p {
		for _, s := range statements {
			for _, action := range s.Actions {
				for _, detail := range s.details(action) {
					rights[Right{function, action, detail}] = true
				}
			}
		}
	}
	return rights
}

func (s Statement) details(action string) []string {
	for _, c := range s.Conditions {
		if c.Operator == "ForAllValues:StringLike" {
			return c.Values
		}
	}
	if strings.HasPrefix(action, "sqs:") {
		return s.Resources
	}
	return []string{""}
}

// Judge returns the rights that a call has used, which are none if it would be denied.
func (p Policies) Judge(call cloud.Access) ([]Right, error) {
	used := map[Right]bool{}
	for _, s := range p[call.Caller] {
		allows, err := s.allows(call)
		if err != nil {
			return nil, err
		}
		for _, detail := range s.details(call.Action) {
			if allows &&
				(detail == "" || slices.ContainsFunc(append(slices.Clone(call.TagKeys), call.Resource), func(text string) bool {
					return like(detail, text)
				})) {
				used[Right{call.Caller, call.Action, detail}] = true
			}
		}
	}
	return slices.Collect(maps.Keys(used)), nil
}

func (s Statement) allows(call cloud.Access) (bool, error) {
	if !slices.Contains(s.Actions, call.Action) || !likeAny(s.Resources, call.Resource) {
		return false, nil
	}
	for _, c := range s.Conditions {
		if holds, err := c.holds(call); !holds {
			return false, err
		}
	}
	return true, nil
}

func (c Condition) holds(call cloud.Access) (bool, error) {
	service, _, _ := strings.Cut(call.Action, ":")
	prefix, key, isTag := strings.Cut(c.Key, ":ResourceTag/")
	value, present := call.Tags[key]
	present = present && (prefix == "aws" || prefix == service)
	switch {
	case isTag && c.Operator == "StringEquals":
		return present && slices.ContainsFunc(c.Values, func(v string) bool { return unescape.Replace(v) == value }), nil
	case isTag && c.Operator == "StringLike":
		return present && likeAny(c.Values, value), nil
	case c.Key == "aws:TagKeys" && c.Operator == "ForAllValues:StringLike":
		return !slices.ContainsFunc(call.TagKeys, func(key string) bool { return !likeAny(c.Values, key) }), nil
	case c.Key == "aws:TagKeys" && c.Operator == "Null":
		return slices.Contains(c.Values, fmt.Sprint(len(call.TagKeys) == 0)), nil
	case c.Key == "lambda:SourceFunctionArn" && c.Operator == "Null":
		// Every call of a function's own code has this key.
		return slices.Contains(c.Values, "false"), nil
	}
	return false, fmt.Errorf("the lab cannot judge %s on %s", c.Operator, c.Key)
}

var (
	unescape = strings.NewReplacer("${*}", "*", "${?}", "?", "${$}", "$")
	// toRegexp takes a pattern that has been quoted.
	toRegexp = strings.NewReplacer(`\$\{\*\}`, `\*`, `\$\{\?\}`, `\?`, `\$\{\$\}`, `\$`, `\*`, `.*`, `\?`, `.`)
)

func like(pattern, text string) bool {
	return regexp.MustCompile("^" + toRegexp.Replace(regexp.QuoteMeta(pattern)) + "$").MatchString(text)
}

func likeAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return like(pattern, text) })
}
