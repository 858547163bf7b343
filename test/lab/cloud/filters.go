package cloud

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A filter picks what has any of its values. Those may hold wildcards.
type filter struct {
	name     string
	patterns []string
}

// filters reads EC2's Filter.1.Value.1, or Auto Scaling's Filters.member.1.Values.member.1.
func (f form) filters(prefix, values string) ([]filter, *refusal) {
	var found []filter
	for i := 1; f.get(prefix+"."+strconv.Itoa(i)+".Name") != ""; i++ {
		this := prefix + "." + strconv.Itoa(i)
		next := filter{f.get(this + ".Name"), f.list(this + "." + values)}
		if len(next.patterns) > 200 {
			return nil, refuse("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
		}
		if !slices.Contains([]string{"instance-id", "instance-state-name", "private-ip-address", "tag-key"}, next.name) &&
			!strings.HasPrefix(next.name, "tag:") {
			return nil, refuse("InvalidParameterValue", "the lab has no filter %s", next.name)
		}
		found = append(found, next)
	}
	return found, nil
}

func passes(filters []filter, instance instanceXML, tags map[string]string) bool {
	return !slices.ContainsFunc(filters, func(f filter) bool {
		values := map[string][]string{
			"instance-id": {instance.ID}, "instance-state-name": {instance.State}, "private-ip-address": {instance.Address},
			"tag-key": slices.Collect(maps.Keys(tags)),
		}[f.name]
		if value, tagged := tags[strings.TrimPrefix(f.name, "tag:")]; tagged {
			values = []string{value}
		}
		return !slices.ContainsFunc(values, f.matches)
	})
}

func (f filter) matches(value string) bool {
	return slices.ContainsFunc(f.patterns, func(pattern string) bool {
		// A wildcard of AWS's matches a slash too.
		matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(value, "/", "\x00"))
		return matched
	})
}
