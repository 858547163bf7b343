package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/smithy-go"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
)

// ErrActionOver means that a lifecycle action was completed, timed out, or never was.
var ErrActionOver = errors.New("the lifecycle action is over")

// ErrNoHook means that a group lacks the hook that was asked for.
var ErrNoHook = errors.New("no hook")

// HeartbeatTimeout reads a hook's timeout.
func (f *Fleet) HeartbeatTimeout(ctx context.Context, group, hook string) (time.Duration, error) {
	out, err := f.scaling.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{
		AutoScalingGroupName: &group, LifecycleHookNames: []string{hook},
	})
	if err != nil {
		return 0, fmt.Errorf("describing hook %s: %w", hook, err)
	}
	for _, found := range out.LifecycleHooks {
		if seconds := aws.ToInt32(found.HeartbeatTimeout); aws.ToString(found.LifecycleHookName) == hook && seconds > 0 {
			return time.Duration(seconds) * time.Second, nil
		}
	}
	return 0, fmt.Errorf("group %q has %w %s", group, ErrNoHook, hook)
}

// Heartbeat restarts the action's timeout.
func (f *Fleet) Heartbeat(ctx context.Context, instance string, hook job.Hook) error {
	_, err := f.scaling.RecordLifecycleActionHeartbeat(ctx, &autoscaling.RecordLifecycleActionHeartbeatInput{
		AutoScalingGroupName: &hook.Group, LifecycleHookName: &hook.Name,
		InstanceId: &instance, LifecycleActionToken: optional(hook.Token),
	})
	return actionError(err)
}

// Complete lets the instance go. It never abandons, which would skip other people's hooks.
func (f *Fleet) Complete(ctx context.Context, instance string, hook job.Hook) error {
	_, err := f.scaling.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: &hook.Group, LifecycleHookName: &hook.Name,
		InstanceId: &instance, LifecycleActionToken: optional(hook.Token),
		LifecycleActionResult: aws.String("CONTINUE"),
	})
	return actionError(err)
}

func actionError(err error) error {
	if isValidation(err, "No active Lifecycle Action found") {
		return ErrActionOver
	}
	return err
}

// isValidation goes by the message: Auto Scaling has one code for lost races and for real mistakes.
func isValidation(err error, message string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && api.ErrorCode() == "ValidationError" && strings.Contains(api.ErrorMessage(), message)
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
