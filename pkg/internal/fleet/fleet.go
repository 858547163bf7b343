// Package fleet speaks to EC2 and Auto Scaling. It knows nothing of Kubernetes.
package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// The most that one request may name.
const (
	maxFilterValues = 200
	maxGroupNames   = 50
)

// Fleet is one account's instances and groups in one region.
type Fleet struct {
	ec2     *ec2.Client
	scaling *autoscaling.Client
}

// New makes no call.
func New(config aws.Config) *Fleet {
	return &Fleet{ec2: ec2.NewFromConfig(config), scaling: autoscaling.NewFromConfig(config)}
}

// An Instance is a machine, and what decides whose it is.
type Instance struct {
	ID, Group string
	// Managed is whether it has lifeboat's tag.
	Managed bool
	// Clusters are the names in its kubernetes.io/cluster/ tags.
	Clusters []string
	// Stopped is whether nothing runs on it any more.
	Stopped bool
}

// Instances describes those of the IDs that EC2 knows.
func (f *Fleet) Instances(ctx context.Context, ids []string) (map[string]Instance, error) {
	found := map[string]Instance{}
	for chunk := range slices.Chunk(ids, maxFilterValues) {
		// With InstanceIds in place of a filter, one unknown ID would fail the whole call.
		pages := ec2.NewDescribeInstancesPaginator(f.ec2, &ec2.DescribeInstancesInput{
			Filters: []ec2types.Filter{{Name: aws.String("instance-id"), Values: chunk}},
		})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, fmt.Errorf("describing instances: %w", err)
			}
			for _, reservation := range page.Reservations {
				for _, instance := range reservation.Instances {
					found[aws.ToString(instance.InstanceId)] = newInstance(instance)
				}
			}
		}
	}
	return found, nil
}

func newInstance(described ec2types.Instance) Instance {
	instance := Instance{ID: aws.ToString(described.InstanceId)}
	if state := described.State; state != nil {
		instance.Stopped = state.Name == ec2types.InstanceStateNameStopped || state.Name == ec2types.InstanceStateNameTerminated
	}
	for _, tag := range described.Tags {
		switch key, value := aws.ToString(tag.Key), aws.ToString(tag.Value); key {
		case "aws:autoscaling:groupName":
			instance.Group = value
		case topology.ManagedTag:
			instance.Managed = value == "true"
		default:
			if name, ok := strings.CutPrefix(key, "kubernetes.io/cluster/"); ok {
				instance.Clusters = append(instance.Clusters, name)
			}
		}
	}
	return instance
}

// A Group is an Auto Scaling group.
type Group struct {
	// Terminating lists the instances that it has decided to remove.
	// Their hooks can fire minutes later, once its load balancers have let go.
	Terminating []string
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
				group := Group{Balanced: len(described.TargetGroupARNs)+len(described.LoadBalancerNames)+len(described.TrafficSources) > 0}
				for _, instance := range described.Instances {
					if strings.HasPrefix(string(instance.LifecycleState), "Terminating") {
						group.Terminating = append(group.Terminating, aws.ToString(instance.InstanceId))
					}
				}
				found[aws.ToString(described.AutoScalingGroupName)] = group
			}
		}
	}
	return found, nil
}
