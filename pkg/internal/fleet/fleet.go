// Package fleet speaks to EC2 and Auto Scaling. It knows nothing of Kubernetes.
package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/singleflight"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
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

	// sizes remembers instance types, which never change.
	mu     sync.Mutex
	sizes  map[string]reserve.Size
	sizing singleflight.Group
}

// New makes no call.
func New(config aws.Config) *Fleet {
	return &Fleet{ec2: ec2.NewFromConfig(config), scaling: autoscaling.NewFromConfig(config), sizes: map[string]reserve.Size{}}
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

	kind string
	// cpus can be fewer than its type has, by its CPU options.
	cpus int
	tags map[string]string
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
	instance := Instance{ID: aws.ToString(described.InstanceId), kind: string(described.InstanceType), tags: map[string]string{}}
	if options := described.CpuOptions; options != nil {
		instance.cpus = int(aws.ToInt32(options.CoreCount) * aws.ToInt32(options.ThreadsPerCore))
	}
	if state := described.State; state != nil {
		instance.Stopped = state.Name == ec2types.InstanceStateNameStopped || state.Name == ec2types.InstanceStateNameTerminated
	}
	for _, tag := range described.Tags {
		key := aws.ToString(tag.Key)
		instance.tags[key] = aws.ToString(tag.Value)
		if name, ok := strings.CutPrefix(key, "kubernetes.io/cluster/"); ok {
			instance.Clusters = append(instance.Clusters, name)
		}
	}
	instance.Group, instance.Managed = instance.tags[topology.GroupTag], instance.tags[topology.ManagedTag] == "true"
	return instance
}
