package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// PausedGroups describes the groups that have the emergency stop, whoever's they are.
func (f *Fleet) PausedGroups(ctx context.Context) (map[string]Group, error) {
	return f.groupsWithTag(ctx, topology.PausedTag)
}

// PausedGroupsOnce is PausedGroups with no second attempt, which would add to the throttling of heartbeats.
func (f *Fleet) PausedGroupsOnce(ctx context.Context) (map[string]Group, error) {
	return f.groupsWithTag(ctx, topology.PausedTag, func(o *autoscaling.Options) { o.Retryer = aws.NopRetryer{} })
}

// PausesCluster is whether any of the paused groups was given to lifeboat as the cluster's.
func PausesCluster(paused map[string]Group, cluster string, c config.Config) bool {
	for _, group := range paused {
		owner, unmanaged := Instance{Group: group.Name}.In(group).Cluster(c)
		if unmanaged == nil && owner == cluster {
			return true
		}
	}
	return false
}

// IsThrottled is whether AWS refused a call for coming too often.
func IsThrottled(err error) bool {
	return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

// Pause sets the emergency stop. Instances do not inherit the tag.
func (f *Fleet) Pause(ctx context.Context, group string, now time.Time) error {
	tag := pauseTag(group)
	tag.Value, tag.PropagateAtLaunch = new(now.UTC().Format(time.RFC3339)), new(false)
	_, err := f.scaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: []scalingtypes.Tag{tag}})
	if err != nil {
		return fmt.Errorf("tagging group %q: %w", group, err)
	}
	return nil
}

// Resume takes the emergency stop away.
func (f *Fleet) Resume(ctx context.Context, group string) error {
	_, err := f.scaling.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: []scalingtypes.Tag{pauseTag(group)}})
	if err != nil {
		return fmt.Errorf("untagging group %q: %w", group, err)
	}
	return nil
}

func pauseTag(group string) scalingtypes.Tag {
	return scalingtypes.Tag{ResourceType: new("auto-scaling-group"), ResourceId: &group, Key: new(topology.PausedTag)}
}
