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

// An Instance is what decides whose a machine is.
type Instance struct {
	ID, Group string
	// Managed is whether it has lifeboat's tag.
	Managed bool
	// Clusters are the names in its kubernetes.io/cluster/ tags.
	Clusters []string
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
					found[aws.ToString(instance.InstanceId)] = fromTags(instance)
				}
			}
		}
	}
	return found, nil
}

func fromTags(described ec2types.Instance) Instance {
	instance := Instance{ID: aws.ToString(described.InstanceId)}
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

// Terminating lists the instances that the groups have decided to remove, by ID and group.
// Their hooks can fire minutes later, once the group's load balancers have let go.
func (f *Fleet) Terminating(ctx context.Context, groups []string) ([]Instance, error) {
	var leaving []Instance
	for chunk := range slices.Chunk(groups, maxGroupNames) {
		pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(f.scaling, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: chunk})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, fmt.Errorf("describing groups: %w", err)
			}
			for _, group := range page.AutoScalingGroups {
				for _, instance := range group.Instances {
					if strings.HasPrefix(string(instance.LifecycleState), "Terminating") {
						leaving = append(leaving, Instance{ID: aws.ToString(instance.InstanceId), Group: aws.ToString(group.AutoScalingGroupName)})
					}
				}
			}
		}
	}
	return leaving, nil
}
