package stack

import (
	"fmt"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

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
	Spec
	environment map[string]*string
}

func newFunction(scope constructs.Construct, id string, props functionProps) (awslambda.Function, error) {
	settings, err := props.forLambda(scope)
	if err != nil {
		return nil, err
	}
	settings.LogGroup = awslogs.NewLogGroup(scope, jsii.String(id+"Logs"), &awslogs.LogGroupProps{
		RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	underlying[awslogs.CfnLogGroup](settings.LogGroup.(awslogs.LogGroup)).SetRetentionInDays(props.logRetentionDays)
	function := awslambda.NewFunction(scope, &id, settings)
	underlying[awsiam.CfnRole](function.Role()).SetPermissionsBoundary(props.bounded.text(props.PermissionsBoundary))
	// AWS's managed policy would let it write to any log group.
	underlying[awsiam.CfnRole](function.Role()).SetManagedPolicyArns(nil)
	allow(always(function), []string{"logs:CreateLogStream", "logs:PutLogEvents"}, *function.LogGroup().LogGroupArn(), nil)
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
	code, err := props.code(scope, props.stage.Function)
	if err != nil {
		return nil, fmt.Errorf("building the %s function: %w", props.stage.Function, err)
	}
	settings := &awslambda.FunctionProps{
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: props.architecture,
		Handler:      jsii.String(Binary),
		Code:         code,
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
	if props.inVPC.on {
		placeInVPC(function, props)
	}
	if props.source != nil {
		function.AddEventSourceMapping(jsii.String("Source"), &awslambda.EventSourceMappingOptions{
			EventSourceArn:          props.source.QueueArn(),
			BatchSize:               jsii.Number(props.stage.BatchSize),
			MaxConcurrency:          jsii.Number(props.stage.MaxConcurrency),
			ReportBatchItemFailures: jsii.Bool(true),
		})
		allow(always(function), []string{"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"},
			*props.source.QueueArn(), nil)
	}
	for _, queue := range props.sendsTo {
		allow(grantee{function, props.active}, []string{sendMessage}, *queue.QueueArn(), nil)
	}
}

// underlying is the CloudFormation resource of a construct.
func underlying[T awscdk.CfnResource](construct constructs.IConstruct) T {
	return construct.Node().DefaultChild().(T)
}
