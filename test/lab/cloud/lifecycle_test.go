package cloud_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

// waiting is an instance in a hook with a timeout of a minute. moto has nothing like it to compare with.
func waiting(t *testing.T) (c *cloud.Cloud, id string, heartbeat func() error) {
	t.Helper()
	c = cloud.Start(func(string) {})
	t.Cleanup(c.Close)
	c.AddGroup(cloud.Group{Name: "g"})
	c.AddHook("g", cloud.Hook{Name: "h", HeartbeatTimeout: time.Minute})
	id = c.Launch("g")
	c.ScaleIn(id)
	client := autoscaling.NewFromConfig(c.Config())
	return c, id, func() error {
		_, err := client.RecordLifecycleActionHeartbeat(t.Context(), &autoscaling.RecordLifecycleActionHeartbeatInput{
			AutoScalingGroupName: new("g"), LifecycleHookName: new("h"), InstanceId: &id,
		})
		return err
	}
}

func TestSilentHookTimesOut(t *testing.T) {
	c, id, heartbeat := waiting(t)

	c.Skip(time.Minute)

	if instance := c.Instance(id); instance.Terminated.IsZero() || instance.Actions[0].Result != cloud.TimedOut {
		t.Errorf("instance = %+v", instance)
	}
	err := heartbeat()
	if err == nil || !strings.Contains(err.Error(), "ValidationError: No active Lifecycle Action found") {
		t.Errorf("a late heartbeat got %v", err)
	}
}

func TestHeartbeatsHoldAnInstanceForAHundredTimeouts(t *testing.T) {
	c, _, heartbeat := waiting(t)
	var held time.Duration
	for ; heartbeat() == nil && held < 3*time.Hour; held += 40 * time.Second {
		c.Skip(40 * time.Second)
	}
	if held != 100*time.Minute {
		t.Errorf("held for %v", held)
	}
}

func TestNoHookDelaysAReclaim(t *testing.T) {
	c, id, _ := waiting(t)

	c.Interrupt(id, 20*time.Second)
	c.Skip(20 * time.Second)

	if c.Instance(id).Terminated.IsZero() {
		t.Error("the instance still runs")
	}
}
