package infra

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

type (
	// A condition has the values that one of IAM's operators accepts, by key.
	condition map[string][]string
	// conditions are by operator.
	conditions map[string]condition
)

const resourceTag = "aws:ResourceTag/"

// A group's name may hold characters that IAM would read as wildcards or variables.
var iamLiteral = strings.NewReplacer("*", "${*}", "?", "${?}", "$", "${$}")

func (c conditions) untyped() *map[string]any {
	untyped := map[string]any{}
	for operator, values := range c {
		untyped[operator] = values
	}
	return &untyped
}

func arnOf(scope constructs.Construct, service, resource string) string {
	return *awscdk.Stack_Of(scope).FormatArn(&awscdk.ArnComponents{Service: &service, Resource: &resource})
}

func allow(function awslambda.Function, actions []string, resource string, where conditions) {
	function.AddToRolePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions: jsii.Strings(actions...), Resources: jsii.Strings(resource), Conditions: where.untyped(),
	}))
}

// allowAnywhere is for describe calls, which IAM cannot confine to a resource.
func allowAnywhere(function awslambda.Function, actions ...string) {
	allow(function, actions, "*", nil)
}

// allowOnOurGroups covers the configured groups, and those that carry lifeboat's tag.
func allowOnOurGroups(function awslambda.Function, settings config.Config, actions ...string) {
	groups := arnOf(function, "autoscaling", "autoScalingGroup:*:autoScalingGroupName/")
	// A statement per group lets the CDK split a policy that grows too large.
	for _, name := range settings.GroupNames() {
		allow(function, actions, groups+iamLiteral.Replace(name), nil)
	}
	allow(function, actions, groups+"*",
		conditions{"StringEquals": {"autoscaling:ResourceTag/" + topology.ManagedTag: {"true"}}})
}

// allowTagging covers lifeboat's instances, and only the given keys, so that no function can claim another instance.
func allowTagging(function awslambda.Function, settings config.Config, action string, keys ...string) {
	for _, where := range append(givenInstances(settings), detachedInstances()) {
		where["ForAllValues:StringLike"] = condition{"aws:TagKeys": keys}
		// A call that names no key passes ForAllValues, and would delete every tag.
		where["Null"] = condition{"aws:TagKeys": {"false"}}
		allowOnInstances(function, action, where)
	}
}

// detachedInstances have lost their group's tag. The functions can put this one on none but lifeboat's instances.
func detachedInstances() conditions {
	return conditions{"StringLike": {resourceTag + topology.DetachedTag: {"?*"}}}
}

// givenInstances takes so many groups at a time, which lets the CDK split a policy that grows too large.
func givenInstances(settings config.Config) []conditions {
	const groupsPerStatement = 10
	groups := settings.GroupNames()
	for i, name := range groups {
		groups[i] = iamLiteral.Replace(name)
	}
	given := []conditions{{"StringEquals": {resourceTag + topology.ManagedTag: {"true"}}}}
	for chunk := range slices.Chunk(groups, groupsPerStatement) {
		given = append(given, conditions{"StringEquals": {resourceTag + topology.GroupTag: chunk}})
	}
	return given
}

func allowOnInstances(function awslambda.Function, action string, where conditions) {
	allow(function, []string{action}, arnOf(function, "ec2", "instance/*"), where)
}
