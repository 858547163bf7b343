package infra

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Lambda hands out CPU in proportion to memory.
const memoryMB = 512

type functionProps struct {
	stage topology.Stage
	// source is nil for a function that reads no queue.
	source  awssqs.Queue
	sendsTo []queue
	shared
}

// shared is the same for all functions, which are wired alike.
type shared struct {
	settings     config.Config
	architecture awslambda.Architecture
	environment  map[string]*string
}

func newFunction(scope constructs.Construct, id string, props functionProps) (awslambda.Function, error) {
	settings, err := props.forLambda(scope)
	if err != nil {
		return nil, err
	}
	settings.LogGroup = awslogs.NewLogGroup(scope, jsii.String(id+"Logs"), &awslogs.LogGroupProps{
		Retention: awslogs.RetentionDays_ONE_MONTH, RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	function := awslambda.NewFunction(scope, &id, settings)
	// AWS's managed policy would let it write to any log group.
	underlying[awsiam.CfnRole](function.Role()).SetManagedPolicyArns(nil)
	allow(function, []string{"logs:CreateLogStream", "logs:PutLogEvents"}, *function.LogGroup().LogGroupArn(), nil)
	connect(function, props)
	return function, nil
}

// newLane runs a function's code on another queue. With the same role and log group, it needs no new access to a
// cluster, and a drain's log stays in one place.
func newLane(
	scope constructs.Construct, id string, of awslambda.Function, props functionProps,
) (awslambda.Function, error) {
	settings, err := props.forLambda(scope)
	if err != nil {
		return nil, err
	}
	settings.Role, settings.LogGroup = of.Role(), of.LogGroup()
	function := awslambda.NewFunction(scope, &id, settings)
	connect(function, props)
	return function, nil
}

func (props functionProps) forLambda(scope constructs.Construct) (*awslambda.FunctionProps, error) {
	if props.architecture == nil {
		props.architecture = awslambda.Architecture_ARM_64()
	}
	// The folder outlives the app, for `cdk synth --no-staging` points the template at it.
	folder := filepath.Join(*awscdk.Stage_Of(scope).Outdir(), "build", *scope.Node().Addr(), props.stage.Function)
	// The command line needs no code to list or destroy stacks.
	if err := bundle(folder, props, *awscdk.Stack_Of(scope).BundlingRequired()); err != nil {
		return nil, fmt.Errorf("building the %s function: %w", props.stage.Function, err)
	}
	settings := &awslambda.FunctionProps{
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: props.architecture,
		Handler:      jsii.String("bootstrap"),
		Code:         awslambda.Code_FromAsset(&folder, nil),
		MemorySize:   jsii.Number(memoryMB),
		Timeout:      duration(props.stage.Timeout),
		Environment:  &props.environment,
	}
	// Lambda would stop a function that refills its own queue after about 16 hops.
	if slices.ContainsFunc(props.sendsTo, func(q queue) bool { return q.Queue == props.source }) {
		settings.RecursiveLoop = awslambda.RecursiveLoop_ALLOW
	}
	// The next run is the retry, and two must not overlap.
	if props.stage == topology.Sweep() {
		settings.RetryAttempts, settings.MaxEventAge = jsii.Number(0), duration(topology.SweepInterval)
	}
	return settings, nil
}

func connect(function awslambda.Function, props functionProps) {
	if len(props.settings.Subnets) > 0 {
		placeInVPC(function, props.settings.Deployment)
	}
	if props.source != nil {
		function.AddEventSourceMapping(jsii.String("Source"), &awslambda.EventSourceMappingOptions{
			EventSourceArn:          props.source.QueueArn(),
			BatchSize:               jsii.Number(props.stage.BatchSize),
			MaxConcurrency:          jsii.Number(props.stage.MaxConcurrency),
			ReportBatchItemFailures: jsii.Bool(true),
		})
		allow(function, []string{"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"},
			*props.source.QueueArn(), nil)
	}
	for _, queue := range props.sendsTo {
		if !props.settings.Observe {
			allow(function, []string{sendMessage}, *queue.QueueArn(), nil)
		}
	}
}

// placeInVPC goes below the construct, which would want the whole VPC looked up.
func placeInVPC(function awslambda.Function, d config.Deployment) {
	underlying[awslambda.CfnFunction](function).SetVpcConfig(&awslambda.CfnFunction_VpcConfigProperty{
		SubnetIds: jsii.Strings(d.Subnets...), SecurityGroupIds: jsii.Strings(d.SecurityGroups...),
	})
	// Lambda manages the network interfaces with the function's role.
	// The key is present only in calls from the function's own code.
	allow(function, []string{
		"ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets",
		"ec2:AssignPrivateIpAddresses", "ec2:UnassignPrivateIpAddresses",
	}, "*", conditions{"Null": {"lambda:SourceFunctionArn": {"true"}}})
}

// underlying is the CloudFormation resource of a construct.
func underlying[T awscdk.CfnResource](construct constructs.IConstruct) T {
	return construct.Node().DefaultChild().(T)
}
