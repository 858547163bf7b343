package cloud

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// An Instance is a machine, and all that has happened to it.
type Instance struct {
	ID string
	// Group stays set when it is detached.
	Group string
	// Zone is empty unless its group has zones.
	Zone string
	Tags map[string]string
	// LifecycleState is Auto Scaling's.
	LifecycleState string
	Actions        []Action
	// Terminated is zero while it runs.
	Terminated time.Time
	// DetachedAt is zero unless it has ever been detached.
	DetachedAt time.Time

	launched, reclaimAt time.Time
	// version is that of the launch template.
	version            int
	stopped, protected bool
	// impaired is EC2's word, and unhealthy its group's.
	impaired, unhealthy bool
	// bound is its lifecycle state once no hook holds it.
	bound     string
	visibleAt time.Time
	hostname  string
	events    []maintenance
	// staleTags are what EC2 shows until staleUntil.
	staleTags  map[string]string
	staleUntil time.Time
}

// Launch adds a running instance to a group, whose tags it inherits, through the group's launch hooks.
func (c *Cloud) Launch(group string) (id string) {
	c.UpdateGroup(group, func(g *Group) { g.Desired, id = g.Desired+1, c.launch(g, launching) })
	return id
}

// LaunchAs is Launch with a chosen ID, for a group with no launch hook.
func (c *Cloud) LaunchAs(group, id string) {
	c.UpdateGroup(group, func(g *Group) { g.Desired, c.instance(c.launch(g, launching)).ID = g.Desired+1, id })
}

// Warm launches an instance into the group's warm pool.
func (c *Cloud) Warm(group string) (id string) {
	c.UpdateGroup(group, func(g *Group) { id = c.launch(g, warming) })
	return id
}

func (c *Cloud) launch(group *Group, p passage) string {
	tags := map[string]string{groupTag: group.Name}
	maps.Copy(tags, group.Tags)
	instance := &Instance{ID: fmt.Sprintf("i-0%016x",
		rand.Uint64()), Group: group.Name, Tags: tags, launched: c.now(), version: c.latestVersion}
	instance.Zone = c.emptiestZone(group)
	c.instances = append(c.instances, instance)
	group.Peak = max(group.Peak, len(c.of(group.Name, (*Instance).runs)))
	c.begin(instance, p)
	return instance.ID
}

// emptiestZone keeps a group's zones in balance, as Auto Scaling does where they all have capacity.
func (c *Cloud) emptiestZone(group *Group) string {
	if len(group.Zones) == 0 {
		return ""
	}
	placed := map[string]int{}
	for _, instance := range c.of(group.Name, (*Instance).holdsPlace) {
		placed[instance.Zone]++
	}
	return slices.MinFunc(group.Zones, func(a, b string) int { return placed[a] - placed[b] })
}

// Instance returns a copy of an instance's state, or the zero value if there is no such instance.
func (c *Cloud) Instance(id string) Instance { return c.Instances([]string{id})[0] }

// Instances has several as they were at one moment.
func (c *Cloud) Instances(ids []string) (found []Instance) {
	c.mu.Lock()
	defer c.unlock()
	for _, id := range ids {
		instance := *cmp.Or(c.instance(id), &Instance{})
		instance.Actions, instance.Tags = slices.Clone(instance.Actions), maps.Clone(instance.Tags)
		found = append(found, instance)
	}
	return found
}

// Conceal has EC2 deny for a while that an instance exists, as it may just after a launch.
func (c *Cloud) Conceal(id string, d time.Duration) {
	c.mu.Lock()
	defer c.unlock()
	c.instance(id).visibleAt = c.now().Add(d)
}

// Hostname is an instance's private DNS name, unless it has been renamed.
func Hostname(id string) string { return "node-" + id[max(0, len(id)-10):] }

// Address is an instance's private one. Nothing listens there.
func Address(id string) string {
	sum := sha256.Sum256([]byte(id))
	return netip.AddrFrom4([4]byte{127, sum[0], sum[1], sum[2]}).String()
}

// Rename gives an instance another private DNS name.
func (c *Cloud) Rename(id, hostname string) {
	c.mu.Lock()
	defer c.unlock()
	c.instance(id).hostname = hostname
}

// StopInstance powers an instance off.
func (c *Cloud) StopInstance(id string) {
	c.mu.Lock()
	defer c.unlock()
	c.instance(id).stopped = true
}

// Impair has an instance fail EC2's status check.
func (c *Cloud) Impair(id string) {
	c.mu.Lock()
	defer c.unlock()
	c.instance(id).impaired = true
}

// SetUnhealthy has an instance's group take it for that.
func (c *Cloud) SetUnhealthy(id string) {
	c.mu.Lock()
	defer c.unlock()
	c.instance(id).unhealthy = true
}

type (
	statusesXML struct {
		Statuses []statusXML `xml:"instanceStatusSet>item"`
	}
	statusXML struct {
		ID     string `xml:"instanceId"`
		Status string `xml:"instanceStatus>status"`
	}
)

// describeStatuses has only the instances that run.
func (c *Cloud) describeStatuses(f form) (found statusesXML, _ *refusal) {
	ids := f.list("InstanceId")
	for _, i := range c.instances {
		if slices.Contains(ids, i.ID) && i.Terminated.IsZero() && !i.stopped {
			found.Statuses = append(found.Statuses, statusXML{i.ID, map[bool]string{true: "impaired", false: "ok"}[i.impaired]})
		}
	}
	return found, c.checkKnown(ids)
}

// StartInstance powers it on again.
func (c *Cloud) StartInstance(id string) {
	c.mu.Lock()
	defer c.unlock()
	c.instance(id).stopped, c.instance(id).reclaimAt = false, time.Time{}
}

// Protect switches termination protection on or off. It holds against EC2's call, and not against a group.
func (c *Cloud) Protect(id string, protected bool) {
	c.mu.Lock()
	defer c.unlock()
	c.instance(id).protected = protected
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
		c.afterwards = append(c.afterwards, func() { c.onTerminate(instance.ID) })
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
		ID       string    `xml:"instanceId"`
		Hostname string    `xml:"privateDnsName"`
		Address  string    `xml:"privateIpAddress,omitempty"`
		Type     string    `xml:"instanceType"`
		Zone     string    `xml:"placement>availabilityZone"`
		Launched time.Time `xml:"launchTime"`
		Cores    int       `xml:"cpuOptions>coreCount"`
		Threads  int       `xml:"cpuOptions>threadsPerCore"`
		State    string    `xml:"instanceState>name"`
		Tags     []tagXML  `xml:"tagSet>item"`
	}
	tagXML struct {
		Key   string `xml:"key"`
		Value string `xml:"value"`
	}
)

// describeInstances filters as it scans, as EC2 does. So a token is a place among all instances, and not among those
// that pass: one that stops passing between two pages moves no other out of sight.
func (c *Cloud) describeInstances(f form) (instancesXML, *refusal) {
	filters, refused := f.filters("Filter", "Value")
	ids := f.list("InstanceId")
	if refused = cmp.Or(refused, c.checkKnown(ids)); refused != nil {
		return instancesXML{}, refused
	}
	var found []reservationXML
	from, _ := strconv.Atoi(f.get("NextToken"))
	for i, instance := range c.instances[from:] {
		if c.now().Before(instance.staleUntil) {
			instance = new(*instance)
			instance.Tags = instance.staleTags
		}
		described := instance.describe(c.groups[instance.Group])
		if !c.now().Before(instance.visibleAt) && (ids == nil || slices.Contains(ids, instance.ID)) &&
			passes(filters, described, instance.Tags) {
			if len(found) == pageSize {
				return instancesXML{found, strconv.Itoa(from + i)}, nil
			}
			found = append(found, reservationXML{described})
		}
	}
	return instancesXML{Reservations: found}, nil
}

func (c *Cloud) checkKnown(ids []string) *refusal {
	for _, id := range ids {
		if instance := c.instance(id); instance == nil || c.now().Before(instance.visibleAt) {
			return refuse("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
	}
	return nil
}

// terminateInstances fires no hook.
func (c *Cloud) terminateInstances(f form) *refusal {
	ids := f.list("InstanceId")
	if refused := c.checkKnown(ids); refused != nil {
		return refused
	}
	for _, id := range ids {
		if c.instance(id).protected {
			return refuse("OperationNotPermitted", "The instance '%s' may not be terminated. "+
				"Modify its 'disableApiTermination' instance attribute and try again.", id)
		}
		c.terminate(c.instance(id))
	}
	return nil
}

func (i *Instance) describe(group *Group) instanceXML {
	kind := cmp.Or(group.InstanceType, defaultType)
	described := instanceXML{
		ID: i.ID, Hostname: cmp.Or(i.hostname, Hostname(i.ID)), Type: kind, Launched: i.launched.UTC().Truncate(time.Second),
		Cores: instanceTypes[kind].CPUs / 2, Threads: 2, State: "running", Address: Address(i.ID), Zone: i.Zone,
	}
	if group.Cores > 0 {
		described.Cores, described.Threads = group.Cores, 1
	}
	if !i.Terminated.IsZero() {
		described.State, described.Hostname, described.Address = "terminated", "", ""
	} else if i.stopped {
		described.State = "stopped"
	}
	for key, value := range i.Tags {
		described.Tags = append(described.Tags, tagXML{key, value})
	}
	return described
}
