package fleet

import (
	"context"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const neededPods = "needs-pods"

// Needs are the tags that record the room that an instance's pods needed. They are a stored format.
func Needs(room reserve.Room) []reserve.Entry {
	return []reserve.Entry{
		{Key: "needs-cpu", Value: room.CPU.String()},
		{Key: "needs-memory", Value: room.Memory.String()},
		{Key: neededPods, Value: strconv.Itoa(room.Pods)},
	}
}

// HasNeeds is whether a drain has recorded any.
func (i Instance) HasNeeds() bool {
	pods := i.tags[topology.TagPrefix+neededPods]
	return pods != "" && pods != "0"
}

// Tag writes those entries that the instance lacked when it was described.
func (f *Fleet) Tag(ctx context.Context, instance Instance, entries []reserve.Entry) error {
	var missing []ec2types.Tag
	for _, entry := range entries {
		if key := topology.TagPrefix + entry.Key; instance.tags[key] != entry.Value {
			missing = append(missing, ec2types.Tag{Key: &key, Value: &entry.Value})
		}
	}
	if missing == nil {
		return nil
	}
	if _, err := f.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{instance.ID}, Tags: missing}); err != nil {
		return fmt.Errorf("tagging: %w", err)
	}
	return nil
}
