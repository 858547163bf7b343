package infra

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseks"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// A group's name may hold characters that IAM would read as wildcards or variables.
var iamLiteral = strings.NewReplacer("*", "${*}", "?", "${?}", "$", "${$}")

// grantAWS gives each function its rights on instances and groups.
func grantAWS(dispatch, drain, launch, sweep awslambda.Function, settings config.Config) {
	const (
		heartbeat, complete = "autoscaling:RecordLifecycleActionHeartbeat", "autoscaling:CompleteLifecycleAction"
		detach, terminate   = "autoscaling:DetachInstances", "autoscaling:TerminateInstanceInAutoScalingGroup"
		hooks, types        = "autoscaling:DescribeLifecycleHooks", "ec2:DescribeInstanceTypes"
		instances, groups   = "ec2:DescribeInstances", "autoscaling:DescribeAutoScalingGroups"
		reserved, needs     = topology.TagPrefix + "reserved-*", topology.TagPrefix + "needs-*"
		create, remove      = "ec2:CreateTags", "ec2:DeleteTags"
	)
	progress := []string{topology.ReplacingTag, topology.DetachedTag, topology.HeldUpTag}

	allowAnywhere(dispatch, instances, groups, hooks)
	allowOnOurGroups(dispatch, settings, heartbeat)
	allowTagging(dispatch, settings, []string{create}, topology.DueTag)

	allowAnywhere(drain, instances, groups, types)
	allowOnOurGroups(drain, settings, heartbeat, complete, detach, terminate)
	allowTagging(drain, settings, []string{create, remove}, append(progress, reserved, needs)...)
	allowOnInstances(drain, []string{"ec2:TerminateInstances"}, detachedInstances())

	allowAnywhere(launch, instances, groups, types)
	allowOnOurGroups(launch, settings, heartbeat, complete)
	allowTagging(launch, settings, []string{create}, reserved, needs)

	allowAnywhere(sweep, instances, groups, types, hooks)
	allowOnOurGroups(sweep, settings, detach, terminate, "autoscaling:AttachInstances", "autoscaling:SetDesiredCapacity")
	allowTagging(sweep, settings, []string{create, remove}, append(progress, reserved, topology.DueTag)...)
	allowOnInstances(sweep, []string{"ec2:TerminateInstances"}, detachedInstances())
}

func allow(function awslambda.Function, statement *awsiam.PolicyStatementProps) {
	function.AddToRolePolicy(awsiam.NewPolicyStatement(statement))
}

// allowAnywhere is for describe calls, which IAM cannot confine to a resource.
func allowAnywhere(function awslambda.Function, actions ...string) {
	allow(function, &awsiam.PolicyStatementProps{Actions: jsii.Strings(actions...), Resources: jsii.Strings("*")})
}

// allowOnOurGroups covers the configured groups, and those that carry lifeboat's tag.
func allowOnOurGroups(function awslambda.Function, settings config.Config, actions ...string) {
	groupARN := func(pattern string) *string {
		return awscdk.Stack_Of(function).FormatArn(&awscdk.ArnComponents{
			Service: jsii.String("autoscaling"), Resource: jsii.String("autoScalingGroup:*:autoScalingGroupName"), ResourceName: &pattern,
		})
	}
	// A statement per group lets the CDK split a policy that grows too large.
	for _, cluster := range settings.Clusters {
		for _, group := range cluster.Groups {
			allow(function, &awsiam.PolicyStatementProps{
				Actions: jsii.Strings(actions...), Resources: &[]*string{groupARN(iamLiteral.Replace(group.Name))},
			})
		}
	}
	allow(function, &awsiam.PolicyStatementProps{
		Actions: jsii.Strings(actions...), Resources: &[]*string{groupARN("*")},
		Conditions: &map[string]any{"StringEquals": map[string]string{"autoscaling:ResourceTag/" + topology.ManagedTag: "true"}},
	})
}

// allowTagging covers lifeboat's instances, and only the given keys, so that no function can make a stranger its own.
func allowTagging(function awslambda.Function, settings config.Config, actions []string, keys ...string) {
	for _, conditions := range append(givenInstances(settings), detachedInstances()) {
		conditions["ForAllValues:StringLike"] = condition{"aws:TagKeys": keys}
		// A call that names no key passes ForAllValues, and would delete every tag.
		conditions["Null"] = condition{"aws:TagKeys": {"false"}}
		allowOnInstances(function, actions, conditions)
	}
}

// A condition has the values that one of IAM's operators accepts, by key.
type condition map[string][]string

const resourceTag = "aws:ResourceTag/"

// detachedInstances have lost their group's tag. The functions can put this one on none but lifeboat's instances.
func detachedInstances() map[string]condition {
	return map[string]condition{"StringLike": {resourceTag + topology.DetachedTag: {"?*"}}}
}

// givenInstances takes so many groups at a time, which lets the CDK split a policy that grows too large.
func givenInstances(settings config.Config) []map[string]condition {
	const groupsPerStatement = 10
	var groups []string
	for _, cluster := range settings.Clusters {
		for _, group := range cluster.Groups {
			groups = append(groups, iamLiteral.Replace(group.Name))
		}
	}
	given := []map[string]condition{{"StringEquals": {resourceTag + topology.ManagedTag: {"true"}}}}
	for chunk := range slices.Chunk(groups, groupsPerStatement) {
		given = append(given, map[string]condition{"StringEquals": {resourceTag + topology.GroupTag: chunk}})
	}
	return given
}

func allowOnInstances(function awslambda.Function, actions []string, conditions map[string]condition) {
	instances := awscdk.Stack_Of(function).FormatArn(&awscdk.ArnComponents{
		Service: jsii.String("ec2"), Resource: jsii.String("instance"), ResourceName: jsii.String("*"),
	})
	untyped := map[string]any{}
	for operator, c := range conditions {
		untyped[operator] = c
	}
	allow(function, &awsiam.PolicyStatementProps{Actions: jsii.Strings(actions...), Resources: &[]*string{instances}, Conditions: &untyped})
}

// allowIntoClusters signs the function in as the group that `lifeboat rbac` gives its rights.
func allowIntoClusters(function awslambda.Function, settings config.Config) {
	for _, cluster := range settings.Clusters {
		arn := awscdk.Stack_Of(function).FormatArn(&awscdk.ArnComponents{
			Service: jsii.String("eks"), Resource: jsii.String("cluster"), ResourceName: &cluster.Name,
		})
		allow(function, &awsiam.PolicyStatementProps{Actions: jsii.Strings("eks:DescribeCluster"), Resources: &[]*string{arn}})
		// The higher-level AccessEntry takes no Kubernetes groups.
		awseks.NewCfnAccessEntry(function, jsii.String("Access-"+cluster.Name), &awseks.CfnAccessEntryProps{
			ClusterName:      &cluster.Name,
			PrincipalArn:     function.Role().RoleArn(),
			Type:             jsii.String("STANDARD"),
			KubernetesGroups: jsii.Strings(topology.KubernetesGroup),
		})
	}
}
