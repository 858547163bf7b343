package fleet

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// allSuffix ends the tag of a pause that also covers the cluster's nodes outside the group.
const allSuffix = " all"

// PausedGroups describes the groups that have the emergency stop, whoever's they are.
func (f *Fleet) PausedGroups(ctx context.Context) (map[string]Group, error) {
	return f.groupsWithTag(ctx, topology.PausedTag)
}

// PausedGroupsOnce is PausedGroups with no second attempt, which would add to the throttling of heartbeats.
func (f *Fleet) PausedGroupsOnce(ctx context.Context) (map[string]Group, error) {
	return f.groupsWithTag(ctx, topology.PausedTag, func(o *autoscaling.Options) { o.Retryer = aws.NopRetryer{} })
}

// A Pause says on which of a cluster's nodes the webhook holds no eviction.
type Pause struct {
	IsOfAll   bool
	Instances map[string]Member
}

// PauseOf goes by those of the groups that are paused, and were given to lifeboat as the cluster's.
func PauseOf(groups map[string]Group, cluster string, c config.Config) Pause {
	pause := Pause{Instances: map[string]Member{}}
	for _, group := range groups {
		owner, unmanaged := Instance{Group: group.Name}.In(group).Cluster(c)
		if group.Paused && unmanaged == nil && owner == cluster {
			pause.IsOfAll = pause.IsOfAll || group.PausesAll
			maps.Copy(pause.Instances, group.Members)
		}
	}
	return pause
}

// Covers takes the ID of a node's instance.
func (p Pause) Covers(instance string) bool {
	_, isMember := p.Instances[instance]
	return p.IsOfAll || isMember
}

// IsThrottled is whether AWS refused a call for coming too often.
func IsThrottled(err error) bool {
	return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

// Pause sets the emergency stop. Instances do not inherit the tag.
func (f *Fleet) Pause(ctx context.Context, group string, isOfAll bool, now time.Time) error {
	tag := pauseTag(group)
	tag.Value, tag.PropagateAtLaunch = new(now.UTC().Format(time.RFC3339)), new(false)
	if isOfAll {
		*tag.Value += allSuffix
	}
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
