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
}

// Launch adds a running instance to a group, whose tags it inherits.
func (c *Cloud) Launch(group string) string {
	c.mu.Lock()
	defer c.unlock()
	tags := map[string]string{"aws:autoscaling:groupName": group}
	maps.Copy(tags, c.groups[group].Tags)
	instance := &Instance{ID: fmt.Sprintf("i-0%016x", rand.Uint64()), Group: group, Tags: tags, LifecycleState: "InService"}
	c.instances = append(c.instances, instance)
	return instance.ID
}

// Instance returns a copy of an instance's state, or the zero value if there is no such instance.
func (c *Cloud) Instance(id string) Instance {
	c.mu.Lock()
	defer c.unlock()
	instance := *cmp.Or(c.instance(id), &Instance{})
	instance.Actions = slices.Clone(instance.Actions)
	return instance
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
		instance.Terminated, instance.LifecycleState = c.now(), "Terminated"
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
		ID    string   `xml:"instanceId"`
		State string   `xml:"instanceState>name"`
		Tags  []tagXML `xml:"tagSet>item"`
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
		if (ids == nil || slices.Contains(ids, instance.ID)) && (patterns == nil || matchesAny(patterns, instance.ID)) {
			found = append(found, reservationXML{instance.describe()})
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

func (i *Instance) describe() instanceXML {
	described := instanceXML{ID: i.ID, State: "running"}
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
