package cloud

import (
	"slices"
	"strconv"
	"time"
)

// A TargetGroup is one of Elastic Load Balancing's.
type TargetGroup struct {
	// Type is instance or ip.
	Name, Type          string
	Tags                map[string]string
	DeregistrationDelay time.Duration
}

func (t TargetGroup) arn() string {
	return ARN("elasticloadbalancing", "targetgroup/"+t.Name+"/0123456789abcdef")
}

// AddTargetGroup makes one that is attached to no Auto Scaling group, as Kubernetes' controllers do.
func (c *Cloud) AddTargetGroup(group TargetGroup) {
	c.mu.Lock()
	defer c.unlock()
	c.targetGroups = append(c.targetGroups, group)
}

type (
	targetGroupsXML struct {
		Groups     []targetGroupXML `xml:"TargetGroups>member"`
		Tagged     []taggedXML      `xml:"TagDescriptions>member"`
		Attributes []pairXML        `xml:"Attributes>member"`
		NextMarker string           `xml:",omitempty"`
	}
	targetGroupXML struct{ TargetGroupArn, TargetType string }
	taggedXML      struct {
		ResourceArn string
		Tags        []pairXML `xml:"Tags>member"`
	}
	pairXML struct{ Key, Value string }
)

func (c *Cloud) describeTargetGroups(action string, f form) (found targetGroupsXML, _ *refusal) {
	named := f.list("ResourceArns.member")
	if len(named) > 20 {
		return found, refuse("ValidationError", "Only 20 resources can be described at a time")
	}
	for _, group := range c.targetGroups {
		switch {
		case action == "DescribeTargetGroups":
			found.Groups = append(found.Groups, targetGroupXML{group.arn(), group.Type})
		case slices.Contains(named, group.arn()):
			tagged := taggedXML{ResourceArn: group.arn()}
			for key, value := range group.Tags {
				tagged.Tags = append(tagged.Tags, pairXML{key, value})
			}
			found.Tagged = append(found.Tagged, tagged)
		case f.get("TargetGroupArn") == group.arn():
			found.Attributes = []pairXML{
				{"slow_start.duration_seconds", "900"},
				{"deregistration_delay.timeout_seconds", strconv.Itoa(int(group.DeregistrationDelay.Seconds()))},
			}
		}
	}
	from, _ := strconv.Atoi(f.get("Marker"))
	found.Groups, found.NextMarker = pageFrom(found.Groups, from)
	return found, nil
}
