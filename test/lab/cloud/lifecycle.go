package cloud

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"
)

const terminating = "autoscaling:EC2_INSTANCE_TERMINATING"

// TimedOut is the result of an action that nobody completed.
const TimedOut = "timed out"

// An Action is one instance's wait in one hook.
type Action struct {
	Hook       Hook
	Token      string
	Began      time.Time
	Heartbeats []time.Time
	// Result is empty while it waits, and then CONTINUE, ABANDON or TimedOut.
	Result string
	// LateCalls counts the heartbeats and completions that came after it had ended.
	LateCalls int
}

// Deregister has the group choose instances to remove. Their hooks
// do not fire until ScaleIn, as while a load balancer is letting go of them.
func (c *Cloud) Deregister(ids ...string) {
	c.mu.Lock()
	defer c.unlock()
	for _, id := range ids {
		c.instance(id).LifecycleState = "Terminating"
	}
}

// ScaleIn terminates instances through their groups' hooks.
func (c *Cloud) ScaleIn(ids ...string) {
	c.mu.Lock()
	defer c.unlock()
	for _, id := range ids {
		instance := c.instance(id)
		instance.LifecycleState = "Terminating:Wait"
		for _, hook := range c.groups[instance.Group].hooks {
			action := Action{Hook: hook, Token: uuid.NewString(), Began: c.now()}
			instance.Actions = append(instance.Actions, action)
			c.publish(event{
				Source: "aws.autoscaling", DetailType: "EC2 Instance-terminate Lifecycle Action", Time: action.Began,
				Detail: hookDetail{Token: action.Token, Group: instance.Group, Hook: hook.Name, Instance: id, Transition: terminating},
			})
		}
		c.expire(instance)
	}
}

// expire times out an instance's actions, and ends it when nothing holds it. No hook delays a reclaim.
func (c *Cloud) expire(instance *Instance) {
	now := c.now()
	for i := range instance.Actions {
		action := &instance.Actions[i]
		heard := action.Began
		if len(action.Heartbeats) > 0 {
			heard = action.Heartbeats[len(action.Heartbeats)-1]
		}
		if now.Sub(heard) >= action.Hook.HeartbeatTimeout || now.Sub(action.Began) >= action.Hook.globalTimeout() {
			action.Result = cmp.Or(action.Result, TimedOut)
		}
	}
	held := slices.ContainsFunc(instance.Actions, func(a Action) bool { return a.Result == "" })
	reclaimed := !instance.reclaimAt.IsZero() && !now.Before(instance.reclaimAt)
	if reclaimed || instance.LifecycleState == "Terminating:Wait" && !held {
		c.terminate(instance)
	}
}

func (c *Cloud) activeAction(f form) (*Instance, *Action, *refusal) {
	id, token := f.get("InstanceId"), f.get("LifecycleActionToken")
	if id == "" && token == "" {
		return nil, nil, refuse("ValidationError", "Either a token or an instance ID is required")
	}
	for _, instance := range c.instances {
		for i := range instance.Actions {
			action := &instance.Actions[i]
			if instance.Group != f.get("AutoScalingGroupName") || action.Hook.Name != f.get("LifecycleHookName") ||
				id != "" && id != instance.ID || token != "" && token != action.Token {
				continue
			}
			if action.Result == "" {
				return instance, action, nil
			}
			action.LateCalls++
		}
	}
	return nil, nil, refuse("ValidationError", "No active Lifecycle Action found with instance ID %s", id)
}

func (c *Cloud) heartbeat(f form) *refusal {
	_, action, refused := c.activeAction(f)
	if refused == nil {
		action.Heartbeats = append(action.Heartbeats, c.now())
	}
	return refused
}

func (c *Cloud) complete(f form) *refusal {
	result := f.get("LifecycleActionResult")
	if result != "CONTINUE" && result != "ABANDON" {
		return refuse("ValidationError", "LifecycleActionResult must be CONTINUE or ABANDON")
	}
	instance, action, refused := c.activeAction(f)
	if refused == nil {
		action.Result = result
		c.expire(instance)
	}
	return refused
}
