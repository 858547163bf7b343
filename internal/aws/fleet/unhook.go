package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	launchProcess = "Launch"
	// unhookRest keeps the looks at launching instances well within Auto Scaling's rate limit.
	unhookRest = 2 * time.Second
	// resumeTimeout leaves room for the SDK's retries, since a group must not be left unable to launch.
	resumeTimeout = 30 * time.Second
)

// RemoveLaunchHook deletes lifeboat's launch hook once no instance is on its way through it. Auto Scaling
// abandons, and so terminates, every instance that waits in a launch hook as that is deleted.
// https://docs.aws.amazon.com/autoscaling/ec2/APIReference/API_DeleteLifecycleHook.html
func (f *Fleet) RemoveLaunchHook(ctx context.Context, group Group) (err error) {
	if !group.launchSuspended {
		// A call that seems to have failed may still have worked.
		defer func() { err = errors.Join(err, f.resumeLaunches(ctx, group.Name)) }()
		if _, err := f.scaling.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{
			AutoScalingGroupName: &group.Name, ScalingProcesses: []string{launchProcess},
		}); err != nil {
			return fmt.Errorf("suspending launches: %w", err)
		}
	}
	if err := f.awaitLaunches(ctx, group); err != nil {
		return err
	}
	_, err = f.scaling.DeleteLifecycleHook(ctx,
		&autoscaling.DeleteLifecycleHookInput{AutoScalingGroupName: &group.Name, LifecycleHookName: new(topology.LaunchHook)})
	return err
}

func (f *Fleet) resumeLaunches(ctx context.Context, group string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeTimeout)
	defer cancel()
	_, err := f.scaling.ResumeProcesses(ctx,
		&autoscaling.ResumeProcessesInput{AutoScalingGroupName: &group, ScalingProcesses: []string{launchProcess}})
	if err != nil {
		return fmt.Errorf("its Launch process may still be suspended, which `aws autoscaling resume-processes` ends: %w", err)
	}
	return nil
}

// awaitLaunches lets each launching instance go on, until none is left.
func (f *Fleet) awaitLaunches(ctx context.Context, group Group) error {
	for {
		launching, err := f.launching(ctx, group)
		if len(launching) == 0 || err != nil {
			return err
		}
		for _, id := range launching {
			err := f.Complete(ctx, id, job.Hook{Group: group.Name, Name: topology.LaunchHook})
			if err != nil && !errors.Is(err, ErrActionOver) {
				return fmt.Errorf("letting %s go on: %w", id, err)
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, and %s is still launching, so the hook stays", context.Cause(ctx), launching[0])
		case <-time.After(unhookRest):
		}
	}
}

func (f *Fleet) launching(ctx context.Context, group Group) ([]string, error) {
	groups, err := f.Groups(ctx, []string{group.Name})
	ids := groups[group.Name].Those(func(state roll.State) bool { return state == roll.Pending })
	if err != nil || !group.hasWarmPool {
		return ids, err
	}
	input := &autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: &group.Name}
	for pages := autoscaling.NewDescribeWarmPoolPaginator(f.scaling, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("describing the warm pool: %w", err)
		}
		for _, instance := range page.Instances {
			if strings.HasPrefix(string(instance.LifecycleState), "Warmed:Pending") {
				ids = append(ids, aws.ToString(instance.InstanceId))
			}
		}
	}
	return ids, nil
}
