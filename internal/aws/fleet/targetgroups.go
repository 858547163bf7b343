package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

const (
	// advisedDelay is what AWS advises for a Network Load Balancer.
	// https://docs.aws.amazon.com/elasticloadbalancing/latest/network/edit-target-group-attributes.html
	advisedDelay = 2 * time.Minute
	// leastDelay lets a load balancer's controller see that the node is excluded.
	leastDelay = 15 * time.Second
	// delayMaxAge holds for a failure too, so that throttled calls are not repeated in every pass.
	delayMaxAge = 5 * time.Minute
	// maxTagLookups is the most that one request may name.
	maxTagLookups = 20
)

// delays remembers each cluster's answer.
type delays struct {
	mu        sync.Mutex
	byCluster map[string]knownDelay
}

type knownDelay struct {
	delay time.Duration
	at    time.Time
}

// DeregistrationDelay is the longest among the cluster's target groups that target instances. It is AWS's advice
// if the cluster has no target group, as behind a Classic Load Balancer, and also beside an error.
func (f *Fleet) DeregistrationDelay(ctx context.Context, cluster string) (time.Duration, error) {
	f.delays.mu.Lock()
	defer f.delays.mu.Unlock()
	if known := f.delays.byCluster[cluster]; time.Since(known.at) < delayMaxAge {
		return known.delay, nil
	}
	delay, err := f.longestDelay(ctx, cluster)
	if err != nil {
		delay, err = advisedDelay, fmt.Errorf("reading target groups: %w", err)
	}
	f.delays.byCluster[cluster] = knownDelay{delay, time.Now()}
	return delay, err
}

func (f *Fleet) longestDelay(ctx context.Context, cluster string) (time.Duration, error) {
	groups, err := f.targetGroupsOf(ctx, cluster)
	if len(groups) == 0 || err != nil {
		return advisedDelay, err
	}
	longest := leastDelay
	for _, group := range groups {
		if group.TargetType != elbtypes.TargetTypeEnumInstance {
			continue
		}
		out, err := f.balancing.DescribeTargetGroupAttributes(ctx,
			&elbv2.DescribeTargetGroupAttributesInput{TargetGroupArn: group.TargetGroupArn})
		if err != nil {
			return 0, err
		}
		for _, attribute := range out.Attributes {
			seconds, _ := strconv.Atoi(aws.ToString(attribute.Value))
			if aws.ToString(attribute.Key) == "deregistration_delay.timeout_seconds" {
				longest = max(longest, time.Duration(seconds)*time.Second)
			}
		}
	}
	return longest, nil
}

func (f *Fleet) targetGroupsOf(ctx context.Context, cluster string) (found []elbtypes.TargetGroup, _ error) {
	all := map[string]elbtypes.TargetGroup{}
	pages := elbv2.NewDescribeTargetGroupsPaginator(f.balancing, &elbv2.DescribeTargetGroupsInput{})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, group := range page.TargetGroups {
			all[aws.ToString(group.TargetGroupArn)] = group
		}
	}
	// The first tag is the AWS Load Balancer Controller's, and the second the cloud controller manager's.
	namesCluster := func(tag elbtypes.Tag) bool {
		return aws.ToString(tag.Key) == "elbv2.k8s.aws/cluster" && aws.ToString(tag.Value) == cluster ||
			aws.ToString(tag.Key) == clusterTagPrefix+cluster
	}
	for chunk := range slices.Chunk(slices.Sorted(maps.Keys(all)), maxTagLookups) {
		out, err := f.balancing.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: chunk})
		if err != nil {
			return nil, err
		}
		for _, described := range out.TagDescriptions {
			if slices.ContainsFunc(described.Tags, namesCluster) {
				found = append(found, all[aws.ToString(described.ResourceArn)])
			}
		}
	}
	return found, nil
}
