package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// A blueprint is a launch configuration, or a version of a launch template.
type blueprint struct {
	configuration, template, version string
}

func newBlueprint(configuration *string, template *scalingtypes.LaunchTemplateSpecification) blueprint {
	if template == nil {
		return blueprint{configuration: aws.ToString(configuration)}
	}
	return blueprint{
		template: aws.ToString(template.LaunchTemplateId), version: cmp.Or(aws.ToString(template.Version), "$Default"),
	}
}

// blueprintsOf has several where a mixed instances policy gives some types templates of their own.
func blueprintsOf(group scalingtypes.AutoScalingGroup) []blueprint {
	if group.MixedInstancesPolicy == nil || group.MixedInstancesPolicy.LaunchTemplate == nil {
		return []blueprint{newBlueprint(group.LaunchConfigurationName, group.LaunchTemplate)}
	}
	mixed := group.MixedInstancesPolicy.LaunchTemplate
	blueprints := []blueprint{newBlueprint(nil, mixed.LaunchTemplateSpecification)}
	for _, override := range mixed.Overrides {
		if b := newBlueprint(nil, override.LaunchTemplateSpecification); b.template != "" && !slices.Contains(blueprints, b) {
			blueprints = append(blueprints, b)
		}
	}
	return blueprints
}

// Outdated lists the members that the group would launch differently now.
func (f *Fleet) Outdated(ctx context.Context, group Group) ([]string, error) {
	current := slices.Clone(group.blueprints)
	for i, b := range current {
		if b.version != "$Latest" && b.version != "$Default" {
			continue
		}
		out, err := f.ec2.DescribeLaunchTemplates(ctx,
			&ec2.DescribeLaunchTemplatesInput{LaunchTemplateIds: []string{b.template}})
		if err != nil {
			return nil, fmt.Errorf("describing launch template %s: %w", b.template, err)
		}
		if len(out.LaunchTemplates) != 1 {
			return nil, fmt.Errorf("EC2 does not know launch template %s", b.template)
		}
		number := out.LaunchTemplates[0].DefaultVersionNumber
		if b.version == "$Latest" {
			number = out.LaunchTemplates[0].LatestVersionNumber
		}
		current[i].version = strconv.FormatInt(aws.ToInt64(number), 10)
	}
	var outdated []string
	for id, member := range group.Members {
		if !slices.Contains(current, member.blueprint) {
			outdated = append(outdated, id)
		}
	}
	return outdated, nil
}
