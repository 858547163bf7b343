package cloud

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"
)

type event struct {
	Version    string    `json:"version"`
	ID         string    `json:"id"`
	DetailType string    `json:"detail-type"`
	Source     string    `json:"source"`
	Account    string    `json:"account"`
	Time       time.Time `json:"time"`
	Region     string    `json:"region"`
	Detail     any       `json:"detail"`
}

type hookDetail struct {
	Token       string `json:"LifecycleActionToken"`
	Group       string `json:"AutoScalingGroupName"`
	Hook        string `json:"LifecycleHookName"`
	Instance    string `json:"EC2InstanceId"`
	Transition  string `json:"LifecycleTransition"`
	Origin      string `json:"Origin"`
	Destination string `json:"Destination"`
}

type spotDetail struct {
	Instance string `json:"instance-id"`
	Action   string `json:"instance-action"`
}

// RouteEvents has EventBridge deliver every hook's and interruption's event to a queue.
func (c *Cloud) RouteEvents(queueURL string) {
	c.mu.Lock()
	defer c.unlock()
	c.bus = queueURL
}

func (c *Cloud) publish(e event) {
	e.Version, e.ID, e.Account, e.Region, e.Time = "0", uuid.NewString(), Account, Region, e.Time.UTC().Truncate(time.Second)
	body, err := json.Marshal(e)
	if err != nil {
		panic(err)
	}
	if target := c.queue(c.bus); target != nil {
		target.add(&message{id: uuid.NewString(), body: string(body)})
	}
}
