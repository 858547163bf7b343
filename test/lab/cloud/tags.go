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

func (f form) tagKeys() (keys []string) {
	for i := 1; f[fmt.Sprintf("Tag.%d.Key", i)] != nil; i++ {
		keys = append(keys, f.get(fmt.Sprintf("Tag.%d.Key", i)))
	}
	return keys
}

// changeGroupTags knows only tags that instances do not inherit.
func (c *Cloud) changeGroupTags(f form, set bool) *refusal {
	for i := 1; f[fmt.Sprintf("Tags.member.%d.Key", i)] != nil; i++ {
		field := func(name string) string { return f.get(fmt.Sprintf("Tags.member.%d.%s", i, name)) }
		group := c.groups[field("ResourceId")]
		if group == nil || field("ResourceType") != "auto-scaling-group" || set && field("PropagateAtLaunch") != "false" {
			return refuse("ValidationError", "The tag for group %s is incomplete, or the group does not exist",
				field("ResourceId"))
		}
		own := map[string]string{}
		maps.Copy(own, group.OwnTags)
		if delete(own, field("Key")); set {
			own[field("Key")] = field("Value")
		}
		group.OwnTags = own
	}
	return nil
}

// deleteTags deletes all of the user's tags if it is given none.
func (c *Cloud) deleteTags(f form) *refusal {
	if refused := c.checkKnown(f.list("ResourceId")); refused != nil {
		return refused
	}
	keys := f.tagKeys()
	for _, id := range f.list("ResourceId") {
		maps.DeleteFunc(c.instance(id).Tags, func(key, _ string) bool {
			return key != groupTag && (keys == nil || slices.Contains(keys, key))
		})
	}
	return nil
}
