package fleet

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/lifeboat-k8s/lifeboat/test/lab/cloud"
)

func TestOutdatedInstancesAreThoseThatWouldBeLaunchedDifferently(t *testing.T) {
	aws := cloud.Start(func(string) {})
	defer aws.Close()
	aws.ReviseTemplate()
	const ours = "lt-0123456789abcdef0"
	template := func(id, version string) *types.LaunchTemplateSpecification {
		return &types.LaunchTemplateSpecification{LaunchTemplateId: &id, Version: &version}
	}
	instances := []types.Instance{
		{InstanceId: new("first"), LaunchTemplate: template(ours, "1")},
		{InstanceId: new("second"), LaunchTemplate: template(ours, "2")},
		{InstanceId: new("arm"), LaunchTemplate: template("lt-arm", "7")},
		{InstanceId: new("legacy"), LaunchConfigurationName: new("blue")},
	}
	mixed := &types.MixedInstancesPolicy{LaunchTemplate: &types.LaunchTemplate{
		LaunchTemplateSpecification: template(ours, "2"),
		Overrides: []types.LaunchTemplateOverrides{
			{}, {LaunchTemplateSpecification: template("lt-arm", "7")},
		},
	}}
	for name, tc := range map[string]struct {
		group types.AutoScalingGroup
		want  []string
	}{
		"$Latest": {
			types.AutoScalingGroup{LaunchTemplate: template(ours, "$Latest")}, []string{"arm", "first", "legacy"},
		},
		"$Default": {
			types.AutoScalingGroup{LaunchTemplate: template(ours, "$Default")}, []string{"arm", "legacy", "second"},
		},
		"mixed instances": {types.AutoScalingGroup{MixedInstancesPolicy: mixed}, []string{"first", "legacy"}},
		"a launch configuration": {
			types.AutoScalingGroup{LaunchConfigurationName: new("blue")}, []string{"arm", "first", "second"},
		},
	} {
		tc.group.Instances = instances
		got, err := New(aws.Config()).Outdated(t.Context(), newGroup(tc.group))
		if slices.Sort(got); err != nil || !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}
