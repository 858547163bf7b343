package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// A Group is an Auto Scaling group.
type Group struct {
	// Terminating lists the instances that it has decided to remove.
	// Their hooks can fire minutes later, once its load balancers have let go.
	Terminating []string
	// Staying lists those that are in service, or on their way there.
	Staying []string
	// Balanced is whether it has a target group, or another source of traffic.
	Balanced bool
}

// Groups describes those of the named groups that exist.
func (f *Fleet) Groups(ctx context.Context, names []string) (map[string]Group, error) {
	found := map[string]Group{}
	for chunk := range slices.Chunk(names, maxGroupNames) {
		pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(f.scaling, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: chunk})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, fmt.Errorf("describing groups: %w", err)
			}
			for _, described := range page.AutoScalingGroups {
				found[aws.ToString(described.AutoScalingGroupName)] = newGroup(described)
			}
		}
	}
	return found, nil
}

func newGroup(described scalingtypes.AutoScalingGroup) Group {
	group := Group{Balanced: len(described.TargetGroupARNs)+len(described.LoadBalancerNames)+len(described.TrafficSources) > 0}
	for _, instance := range described.Instances {
		switch state, _, _ := strings.Cut(string(instance.LifecycleState), ":"); state {
		case "Terminating":
			group.Terminating = append(group.Terminating, aws.ToString(instance.InstanceId))
		case "Pending", "InService":
			group.Staying = append(group.Staying, aws.ToString(instance.InstanceId))
		}
	}
	return group
}
