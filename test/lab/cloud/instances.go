package cloud

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"time"
)

// An Instance is a machine, and all that has happened to it.
type Instance struct {
	ID, Group string
	Tags      map[string]string
	// LifecycleState is Auto Scaling's.
	LifecycleState string
	Actions        []Action
	// Terminated is zero while it runs.
	Terminated time.Time
	reclaimAt  time.Time
	stopped    bool
	// bound is its lifecycle state once no hook holds it.
	bound     string
	visibleAt time.Time
}

// Launch adds a running instance to a group, whose tags it inherits, through the group's launch hooks.
func (c *Cloud) Launch(group string) string { return c.launch(group, launching) }

// Warm launches an instance into the group's warm pool.
func (c *Cloud) Warm(group string) string { return c.launch(group, warming) }

func (c *Cloud) launch(group string, p passage) string {
	c.mu.Lock()
	defer c.unlock()
	tags := map[string]string{"aws:autoscaling:groupName": group}
	maps.Copy(tags, c.groups[group].Tags)
	instance := &Instance{ID: fmt.Sprintf("i-0%016x", rand.Uint64()), Group: group, Tags: tags}
	c.instances = append(c.instances, instance)
	c.begin(instance, p)
	return instance.ID
}

// Instance returns a copy of an instance's state, or the zero value if there is no such instance.
func (c *Cloud) Instance(id string) Instance {
	c.mu.Lock()
	defer c.unlock()
	instance := *cmp.Or(c.instance(id), &Instance{})
	instance.Actions, instance.Tags = slices.Clone(instance.Actions), maps.Clone(instance.Tags)
	return instance
}

// Conceal has EC2 deny for a while that an instance exists, as it may just after a launch.
func (c *Cloud) Conceal(id string, d time.Duration) {
	c.mu.Lock()
	defer c.unlock()
	c.instance(id).visibleAt = c.now().Add(d)
}

// StopInstance powers an instance off.
func (c *Cloud) StopInstance(id string) {
	c.mu.Lock()
	defer c.unlock()
	c.instance(id).stopped = true
}

// Interrupt warns of a spot reclaim that comes after the given time. With less than
// two minutes left, the warning is dated back, as if it had been slow to arrive.
func (c *Cloud) Interrupt(id string, left time.Duration) (deadline time.Time) {
	c.mu.Lock()
	defer c.unlock()
	deadline = c.now().Add(left).Truncate(time.Second)
	c.instance(id).reclaimAt = deadline
	c.publish(event{
		Source: "aws.ec2", DetailType: "EC2 Spot Instance Interruption Warning", Time: deadline.Add(-2 * time.Minute),
		Detail: spotDetail{Instance: id, Action: "terminate"},
	})
	return deadline
}

func (c *Cloud) instance(id string) *Instance {
	if i := slices.IndexFunc(c.instances, func(i *Instance) bool { return i.ID == id }); i >= 0 {
		return c.instances[i]
	}
	return nil
}

func (c *Cloud) terminate(instance *Instance) {
	if instance.Terminated.IsZero() {
		instance.Terminated, instance.LifecycleState, instance.bound = c.now(), terminated, ""
		c.ended = append(c.ended, instance.ID)
	}
}

type (
	instancesXML struct {
		Reservations []reservationXML `xml:"reservationSet>item"`
		NextToken    string           `xml:"nextToken,omitempty"`
	}
	reservationXML struct {
		Instance instanceXML `xml:"instancesSet>item"`
	}
	instanceXML struct {
		ID      string   `xml:"instanceId"`
		Type    string   `xml:"instanceType"`
		Cores   int      `xml:"cpuOptions>coreCount"`
		Threads int      `xml:"cpuOptions>threadsPerCore"`
		State   string   `xml:"instanceState>name"`
		Tags    []tagXML `xml:"tagSet>item"`
	}
	tagXML struct {
		Key   string `xml:"key"`
		Value string `xml:"value"`
	}
)

func (c *Cloud) describeInstances(f form) (instancesXML, *refusal) {
	ids, patterns := f.list("InstanceId"), f.list("Filter.1.Value")
	if name := f.get("Filter.1.Name"); name != "" && name != "instance-id" || f.get("Filter.2.Name") != "" {
		return instancesXML{}, refuse("InvalidParameterValue", "the lab filters by instance-id alone")
	}
	if len(patterns) > 200 {
		return instancesXML{}, refuse("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
	}
	for _, id := range ids {
		if c.instance(id) == nil {
			return instancesXML{}, refuse("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
	}
	var found []reservationXML
	for _, instance := range c.instances {
		if !c.now().Before(instance.visibleAt) && (ids == nil || slices.Contains(ids, instance.ID)) && (patterns == nil || matchesAny(patterns, instance.ID)) {
			found = append(found, reservationXML{instance.describe(c.groups[instance.Group])})
		}
	}
	found, next := page(found, f)
	return instancesXML{found, next}, nil
}

func matchesAny(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, value)
		return matched
	})
}

func (i *Instance) describe(group *Group) instanceXML {
	kind := cmp.Or(group.InstanceType, defaultType)
	described := instanceXML{ID: i.ID, Type: kind, Cores: instanceTypes[kind].CPUs / 2, Threads: 2, State: "running"}
	if group.Cores > 0 {
		described.Cores, described.Threads = group.Cores, 1
	}
	if !i.Terminated.IsZero() {
		described.State = "terminated"
	} else if i.stopped {
		described.State = "stopped"
	}
	for key, value := range i.Tags {
		described.Tags = append(described.Tags, tagXML{key, value})
	}
	return described
}
