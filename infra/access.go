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
func allowTagging(function awslambda.Function, settings config.Config, keys ...string) {
	// A statement per so many groups lets the CDK split a policy that grows too large.
	const groupsPerStatement = 10
	allowAnywhere(function, "ec2:DescribeInstances", "ec2:DescribeInstanceTypes")
	instances := awscdk.Stack_Of(function).FormatArn(&awscdk.ArnComponents{
		Service: jsii.String("ec2"), Resource: jsii.String("instance"), ResourceName: jsii.String("*"),
	})
	var patterns, groups []string
	for _, key := range keys {
		patterns = append(patterns, topology.TagPrefix+key)
	}
	where := func(tag string, values ...string) {
		allow(function, &awsiam.PolicyStatementProps{
			Actions: jsii.Strings("ec2:CreateTags"), Resources: &[]*string{instances},
			Conditions: &map[string]any{
				"StringEquals":            map[string][]string{"aws:ResourceTag/" + tag: values},
				"ForAllValues:StringLike": map[string][]string{"aws:TagKeys": patterns},
			},
		})
	}
	for _, cluster := range settings.Clusters {
		for _, group := range cluster.Groups {
			groups = append(groups, iamLiteral.Replace(group.Name))
		}
	}
	for chunk := range slices.Chunk(groups, groupsPerStatement) {
		where(topology.GroupTag, chunk...)
	}
	where(topology.ManagedTag, "true")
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
