package cloud

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// A Group is an Auto Scaling group.
type Group struct {
	Name string
	// Tags are passed on to its instances.
	Tags map[string]string
	// InstanceType defaults to the size of the lab's nodes. Cores is zero unless CPU options leave fewer, of one thread each.
	InstanceType string
	Cores        int
	hooks        []Hook
	targetGroups []string
}

// A Hook holds terminating instances, or launching ones.
type Hook struct {
	Launch           bool
	Name             string
	HeartbeatTimeout time.Duration
}

func (h Hook) globalTimeout() time.Duration { return min(48*time.Hour, 100*h.HeartbeatTimeout) }

func (h Hook) transition() string {
	if h.Launch {
		return "autoscaling:EC2_INSTANCE_LAUNCHING"
	}
	return "autoscaling:EC2_INSTANCE_TERMINATING"
}

// AddGroup creates an empty group.
func (c *Cloud) AddGroup(group Group) {
	c.mu.Lock()
	defer c.unlock()
	c.groups[group.Name] = &group
}

// AddHook puts a hook on a group.
func (c *Cloud) AddHook(group string, hook Hook) {
	c.mu.Lock()
	defer c.unlock()
	c.groups[group].hooks = append(c.groups[group].hooks, hook)
}

// AttachTargetGroup puts a group behind a load balancer.
func (c *Cloud) AttachTargetGroup(group, arn string) {
	c.mu.Lock()
	defer c.unlock()
	c.groups[group].targetGroups = append(c.groups[group].targetGroups, arn)
}

type (
	groupsXML struct {
		Groups    []groupXML `xml:"AutoScalingGroups>member"`
		NextToken string     `xml:",omitempty"`
	}
	groupXML struct {
		AutoScalingGroupName string
		Instances            []memberXML `xml:"Instances>member"`
		TargetGroups         []string    `xml:"TargetGroupARNs>member"`
	}
	memberXML struct {
		ID             string `xml:"InstanceId"`
		LifecycleState string
	}
	hooksXML struct {
		Hooks []hookXML `xml:"LifecycleHooks>member"`
	}
	hookXML struct {
		LifecycleHookName, AutoScalingGroupName, LifecycleTransition, DefaultResult string
		HeartbeatTimeout, GlobalTimeout                                             int
	}
)

func (c *Cloud) describeGroups(f form) (groupsXML, *refusal) {
	names := f.list("AutoScalingGroupNames.member")
	if len(names) > 50 {
		return groupsXML{}, refuse("ValidationError", "The number of group names that may be passed in is limited to 50")
	}
	var found []groupXML
	for _, name := range slices.Sorted(maps.Keys(c.groups)) {
		if names != nil && !slices.Contains(names, name) {
			continue
		}
		group := groupXML{AutoScalingGroupName: name, TargetGroups: c.groups[name].targetGroups}
		for _, instance := range c.instances {
			if instance.Group == name && instance.Terminated.IsZero() && !strings.HasPrefix(instance.LifecycleState, "Warmed:") {
				group.Instances = append(group.Instances, memberXML{instance.ID, instance.LifecycleState})
			}
		}
		found = append(found, group)
	}
	found, next := page(found, f)
	return groupsXML{found, next}, nil
}

func (c *Cloud) describeHooks(f form) (hooksXML, *refusal) {
	group, names := c.groups[f.get("AutoScalingGroupName")], f.list("LifecycleHookNames.member")
	if group == nil {
		return hooksXML{}, refuse("ValidationError", "Group %s not found", f.get("AutoScalingGroupName"))
	}
	var found hooksXML
	for _, hook := range group.hooks {
		if names == nil || slices.Contains(names, hook.Name) {
			found.Hooks = append(found.Hooks, hookXML{
				LifecycleHookName: hook.Name, AutoScalingGroupName: group.Name, LifecycleTransition: hook.transition(), DefaultResult: "CONTINUE",
				HeartbeatTimeout: int(hook.HeartbeatTimeout.Seconds()), GlobalTimeout: int(hook.globalTimeout().Seconds()),
			})
		}
	}
	return found, nil
}
