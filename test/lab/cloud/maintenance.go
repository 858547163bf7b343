package cloud

import (
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
)

// rebootTime is how long a maintenance lasts.
const rebootTime = 10 * time.Second

// A maintenance is an AWS Health event that has yet to be closed.
type maintenance struct {
	arn string
	at  time.Time
}

type healthDetail struct {
	ARN      string   `json:"eventArn"`
	Service  string   `json:"service"`
	Category string   `json:"eventTypeCategory"`
	Code     string   `json:"eventTypeCode"`
	Status   string   `json:"statusCode"`
	Start    string   `json:"startTime"`
	Entities []entity `json:"affectedEntities"`
}

type entity struct {
	Value string `json:"entityValue"`
}

// ScheduleMaintenance announces an instance's reboot, and returns the event's ARN.
func (c *Cloud) ScheduleMaintenance(id string, at time.Time) (arn string) {
	arn = "arn:aws:health:" + Region + "::event/EC2/" + uuid.NewString()
	c.MoveMaintenance(id, arn, at)
	return arn
}

// MoveMaintenance gives an event another date.
func (c *Cloud) MoveMaintenance(id, arn string, at time.Time) {
	c.mu.Lock()
	defer c.unlock()
	instance, m := c.instance(id), maintenance{arn, at.Truncate(time.Second)}
	instance.events = append(slices.DeleteFunc(instance.events, func(old maintenance) bool { return old.arn == arn }), m)
	c.announce(id, m, "upcoming")
}

// CancelMaintenance closes an event ahead of its date.
func (c *Cloud) CancelMaintenance(id, arn string) {
	c.mu.Lock()
	defer c.unlock()
	c.closeEvents(c.instance(id), func(m maintenance) bool { return m.arn == arn })
}

// maintain has a group replace an instance whose date has come. One that is outside is only rebooted.
// https://docs.aws.amazon.com/autoscaling/ec2/userguide/health-checks-overview.html
func (c *Cloud) maintain(instance *Instance) {
	isDue := func(m maintenance) bool { return !c.now().Before(m.at) }
	if instance.LifecycleState == inService && slices.ContainsFunc(instance.events, isDue) {
		c.begin(instance, scalingIn)
	}
	c.closeEvents(instance, func(m maintenance) bool { return c.now().Sub(m.at) >= rebootTime })
}

func (c *Cloud) closeEvents(instance *Instance, isOver func(maintenance) bool) {
	for _, m := range instance.events {
		if isOver(m) {
			c.announce(instance.ID, m, "closed")
		}
	}
	instance.events = slices.DeleteFunc(instance.events, isOver)
}

func (c *Cloud) announce(id string, m maintenance, status string) {
	c.publish(event{Source: "aws.health", DetailType: "AWS Health Event", Time: c.now(), Detail: healthDetail{
		ARN: m.arn, Service: "EC2", Category: "scheduledChange", Code: "AWS_EC2_SYSTEM_REBOOT_MAINTENANCE_SCHEDULED",
		Status: status, Start: m.at.UTC().Format(http.TimeFormat), Entities: []entity{{id}},
	}})
}
