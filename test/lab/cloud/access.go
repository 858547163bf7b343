package cloud

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// An Access is what IAM would be asked about one resource of one call.
type Access struct {
	Caller, Action, Resource string
	// Tags are the resource's at the time, and TagKeys those that the call names.
	Tags    map[string]string
	TagKeys []string
}

var credential = regexp.MustCompile(`Credential=([^/]+)/`)

func callerOf(r *http.Request) string {
	if found := credential.FindStringSubmatch(r.Header.Get("Authorization")); found != nil {
		return found[1]
	}
	return ""
}

// ARN is that of something in the account.
func ARN(service, resource string) string {
	return "arn:aws:" + service + ":" + Region + ":" + Account + ":" + resource
}

// Accesses lists the distinct ones, apart from those with the lab's own key.
func (c *Cloud) Accesses() []Access {
	c.mu.Lock()
	defer c.unlock()
	return slices.Collect(maps.Values(c.accesses))
}

func (c *Cloud) note(access Access) {
	if access.Tags = maps.Clone(access.Tags); access.Caller != accessKey {
		c.accesses[fmt.Sprint(access)] = access
	}
}

// noteQuery names the resources as AWS's service authorization reference does.
func (c *Cloud) noteQuery(caller, service, action string, f form) {
	access := Access{Caller: caller, Action: service + ":" + action, Resource: "*"}
	switch {
	case strings.HasPrefix(action, "Describe"):
		c.note(access)
	case action == "Publish":
		c.note(Access{Caller: caller, Action: "sns:Publish", Resource: f.get("TopicArn")})
	case service == "ec2":
		access.TagKeys = f.tagKeys()
		for _, id := range append(f.list("ResourceId"), f.list("InstanceId")...) {
			if access.Resource, access.Tags = ARN("ec2", "instance/"+id), nil; c.instance(id) != nil {
				access.Tags = c.instance(id).Tags
			}
			c.note(access)
		}
	default:
		name := f.get("AutoScalingGroupName")
		if instance := c.instance(f.get("InstanceId")); name == "" && instance != nil {
			name = instance.Group
		}
		access.Resource = ARN("autoscaling", "autoScalingGroup:8d0f4a52:autoScalingGroupName/"+name)
		if c.groups[name] != nil {
			access.Tags = c.groups[name].Tags
		}
		c.note(access)
	}
}
