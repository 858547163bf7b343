package cloud

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"
)

// A Group is an Auto Scaling group.
type Group struct {
	Name string
	// Tags are passed on to its instances, and OwnTags are not.
	Tags, OwnTags map[string]string
	// InstanceType defaults to the size of the lab's nodes.
	// Cores is zero unless CPU options leave fewer, of one thread each.
	InstanceType string
	Cores        int
	// Desired follows Launch and ScaleIn. Max defaults to a thousand.
	Desired, Min, Max                  int
	CapacityRebalance, LaunchSuspended bool
	// Zones are those in which it launches.
	Zones []string
	// Retains is the lifecycle policy TerminateHookAbandon: retain.
	Retains bool
	// Peak is the most instances that it has had running at once, detached ones too.
	Peak int

	hooks        []Hook
	targetGroups []string
	launched     func(instance string)
}

// A Hook holds terminating instances, or launching ones.
type Hook struct {
	Launch bool
	// Abandons is its default result. A launch that times out goes on either way.
	Abandons         bool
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
	group.Max = cmp.Or(group.Max, 1000)
	c.groups[group.Name] = &group
}

// UpdateGroup changes a group's settings.
func (c *Cloud) UpdateGroup(name string, change func(*Group)) {
	c.mu.Lock()
	defer c.unlock()
	change(c.groups[name])
}

// Group returns a copy of a group's state.
func (c *Cloud) Group(name string) (group Group) {
	c.UpdateGroup(name, func(g *Group) { group = *g })
	return group
}

// AddHook puts a hook on a group.
func (c *Cloud) AddHook(group string, hook Hook) {
	c.UpdateGroup(group, func(g *Group) { g.hooks = append(g.hooks, hook) })
}

// RemoveHooks takes all hooks off a group.
func (c *Cloud) RemoveHooks(group string) { c.UpdateGroup(group, func(g *Group) { g.hooks = nil }) }

// AttachTargetGroup puts a group behind a load balancer.
func (c *Cloud) AttachTargetGroup(group, arn string) {
	c.UpdateGroup(group, func(g *Group) { g.targetGroups = append(g.targetGroups, arn) })
}

type (
	groupsXML struct {
		Groups    []groupXML `xml:"AutoScalingGroups>member"`
		NextToken string     `xml:",omitempty"`
	}
	groupXML struct {
		AutoScalingGroupName              string
		DesiredCapacity, MinSize, MaxSize int
		CapacityRebalance                 bool
		LaunchTemplate                    versionXML
		Tags                              []groupTagXML `xml:"Tags>member"`
		Instances                         []memberXML   `xml:"Instances>member"`
		TargetGroups                      []string      `xml:"TargetGroupARNs>member"`
		Suspended                         []processXML  `xml:"SuspendedProcesses>member"`
		WarmPoolConfiguration             *struct{ MinSize int }
		OnAbandon                         string `xml:"InstanceLifecyclePolicy>RetentionTriggers>TerminateHookAbandon"`
	}
	memberXML struct {
		ID             string `xml:"InstanceId"`
		LifecycleState string
		HealthStatus   string
		LaunchTemplate versionXML
	}
	groupTagXML struct {
		Key, Value        string
		PropagateAtLaunch bool
	}
	processXML  struct{ ProcessName string }
	warmPoolXML struct {
		Instances []memberXML `xml:"Instances>member"`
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
	filters, refused := f.filters("Filters.member", "Values.member")
	var found []groupXML
	for _, name := range slices.Sorted(maps.Keys(c.groups)) {
		if (names == nil || slices.Contains(names, name)) && passes(filters, instanceXML{}, c.groups[name].allTags()) {
			found = append(found, c.describeGroup(c.groups[name]))
		}
	}
	from, _ := strconv.Atoi(f.get("NextToken"))
	found, next := pageFrom(found, from)
	return groupsXML{found, next}, refused
}

func (g *Group) allTags() map[string]string {
	tags := map[string]string{}
	maps.Copy(tags, g.Tags)
	maps.Copy(tags, g.OwnTags)
	return tags
}

func (c *Cloud) describeGroup(g *Group) groupXML {
	described := groupXML{
		AutoScalingGroupName: g.Name, DesiredCapacity: g.Desired, MinSize: g.Min,
		MaxSize: g.Max, CapacityRebalance: g.CapacityRebalance,
		LaunchTemplate: versionXML{TemplateID, "$Latest"}, TargetGroups: g.targetGroups,
		OnAbandon: map[bool]string{true: "retain", false: "terminate"}[g.Retains],
	}
	for key, value := range g.allTags() {
		_, isPassedOn := g.Tags[key]
		described.Tags = append(described.Tags, groupTagXML{key, value, isPassedOn})
	}
	if g.LaunchSuspended {
		described.Suspended = []processXML{{"Launch"}}
	}
	if len(c.of(g.Name, (*Instance).isWarm)) > 0 {
		described.WarmPoolConfiguration = &struct{ MinSize int }{}
	}
	for _, instance := range c.of(g.Name, (*Instance).isListed) {
		described.Instances = append(described.Instances,
			memberXML{
				instance.ID, instance.LifecycleState, map[bool]string{true: "Unhealthy", false: "Healthy"}[instance.unhealthy],
				versionXML{TemplateID, strconv.Itoa(instance.version)},
			})
	}
	return described
}

func (c *Cloud) describeWarmPool(f form) (pool warmPoolXML) {
	for _, instance := range c.of(f.get("AutoScalingGroupName"), (*Instance).isWarm) {
		pool.Instances = append(pool.Instances, memberXML{ID: instance.ID, LifecycleState: instance.LifecycleState})
	}
	return pool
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
				LifecycleHookName: hook.Name, AutoScalingGroupName: group.Name, LifecycleTransition: hook.transition(),
				DefaultResult:    map[bool]string{true: "ABANDON", false: "CONTINUE"}[hook.Abandons],
				HeartbeatTimeout: int(hook.HeartbeatTimeout.Seconds()), GlobalTimeout: int(hook.globalTimeout().Seconds()),
			})
		}
	}
	return found, nil
}
