package stack

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// placeInVPC goes below the construct, which would want the whole VPC looked up.
func placeInVPC(function awslambda.Function, props functionProps) {
	resource, to := underlying[awslambda.CfnFunction](function), grantee{function, props.inVPC}
	props.inVPC.set(resource, "VpcConfig",
		map[string]*[]*string{"SubnetIds": props.subnets, "SecurityGroupIds": props.securityGroups})
	// Lambda manages the network interfaces with the function's role.
	// The key is present only in calls from the function's own code.
	allow(to, []string{
		"ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets",
		"ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses",
	}, "*", conditions{"Null": {"lambda:SourceFunctionArn": {"true"}}})
	if props.inVPC.condition != nil {
		// The function needs those rights as it is made. DependsOn cannot name what may not exist, but a reference can.
		resource.AddMetadata(jsii.String("After"), props.inVPC.value(underlying[awsiam.CfnPolicy](to.policy()).Ref()))
	}
	if props.stage != topology.Sweep() {
		keepAwake(function, props)
	}
}

// keepAwake calls a function daily, with nothing to do. After 14 idle days Lambda takes its network interfaces away,
// and calls then fail for longer than a spot notice lasts.
// https://docs.aws.amazon.com/lambda/latest/dg/configuration-vpc.html#configuration-vpc-enis
func keepAwake(function awslambda.Function, props functionProps) {
	scope, id := beside(function, "KeepAwake")
	description := topology.InstallationOf(props.Config).Describe("keep " + props.stage.Name + " awake")
	rule := awsevents.NewCfnRule(scope, &id, &awsevents.CfnRuleProps{
		Description:        &description,
		ScheduleExpression: jsii.String("rate(1 day)"),
		State:              jsii.String("ENABLED"),
		Targets: []*awsevents.CfnRule_TargetProperty{
			{Id: jsii.String("Function"), Arn: function.FunctionArn(), Input: jsii.String("{}")},
		},
	})
	props.inVPC.include(rule)
	props.inVPC.include(awslambda.NewCfnPermission(scope, jsii.String(id+"Permission"), &awslambda.CfnPermissionProps{
		Action: jsii.String("lambda:InvokeFunction"), FunctionName: function.FunctionArn(),
		Principal: jsii.String("events.amazonaws.com"), SourceArn: rule.AttrArn(),
	}))
}
