package cloud

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const maxTags = 50

// tagKey is the stricter rule, for instances whose tags are shown in their metadata.
var tagKey = regexp.MustCompile(`^[0-9A-Za-z+=.,_:@-]{1,128}$`)

func (c *Cloud) createTags(f form) *refusal {
	if refused := c.checkKnown(f.list("ResourceId")); refused != nil {
		return refused
	}
	for _, id := range f.list("ResourceId") {
		instance := c.instance(id)
		tags := maps.Clone(instance.Tags)
		for i := 1; f[fmt.Sprintf("Tag.%d.Key", i)] != nil; i++ {
			key, value := f.get(fmt.Sprintf("Tag.%d.Key", i)), f.get(fmt.Sprintf("Tag.%d.Value", i))
			if !tagKey.MatchString(key) || strings.HasPrefix(key, "aws:") || len(value) > 256 {
				return refuse("InvalidParameterValue", "The tag %q is invalid", key)
			}
			tags[key] = value
		}
		// The group's own tag does not count.
		if len(tags)-1 > maxTags {
			return refuse("TagLimitExceeded", "The maximum number of Tags for a resource has been reached")
		}
		instance.Tags = tags
	}
	return nil
}

// deleteTags deletes all of the user's tags if it is given none.
func (c *Cloud) deleteTags(f form) *refusal {
	if refused := c.checkKnown(f.list("ResourceId")); refused != nil {
		return refused
	}
	var keys []string
	for i := 1; f[fmt.Sprintf("Tag.%d.Key", i)] != nil; i++ {
		keys = append(keys, f.get(fmt.Sprintf("Tag.%d.Key", i)))
	}
	for _, id := range f.list("ResourceId") {
		maps.DeleteFunc(c.instance(id).Tags, func(key, _ string) bool { return key != groupTag && (keys == nil || slices.Contains(keys, key)) })
	}
	return nil
}
