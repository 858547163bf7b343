package infra

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	functionsPackage = "github.com/lifeboat-k8s/lifeboat/functions/"
	// Lambda hands out CPU in proportion to memory.
	memoryMB = 512
)

type functionProps struct {
	stage topology.Stage
	// source is nil for a function that runs on a schedule.
	source  awssqs.Queue
	sendsTo []awssqs.Queue
	shared
}

// shared is the same for all functions, which are wired alike.
type shared struct {
	configFile  string
	environment map[string]*string
}

func newFunction(scope constructs.Construct, id string, props functionProps) (awslambda.Function, error) {
	// The folder outlives the app, for `cdk synth --no-staging` points the template at it.
	folder := filepath.Join(*awscdk.Stage_Of(scope).Outdir(), "build", *scope.Node().Addr(), props.stage.Function)
	if err := bundle(folder, props); err != nil {
		return nil, fmt.Errorf("building the %s function: %w", props.stage.Function, err)
	}
	settings := &awslambda.FunctionProps{
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_ARM_64(),
		Handler:      jsii.String("bootstrap"),
		Code:         awslambda.Code_FromAsset(&folder, nil),
		MemorySize:   jsii.Number(memoryMB),
		Timeout:      duration(props.stage.Timeout),
		Environment:  &props.environment,
		LogGroup: awslogs.NewLogGroup(scope, jsii.String(id+"Logs"), &awslogs.LogGroupProps{
			Retention: awslogs.RetentionDays_ONE_MONTH, RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
		}),
	}
	// Lambda would stop a function that refills its own queue after about 16 hops.
	if slices.Contains(props.sendsTo, props.source) {
		settings.RecursiveLoop = awslambda.RecursiveLoop_ALLOW
	}
	// The next run is the retry, and two must not overlap.
	if props.source == nil {
		settings.RetryAttempts, settings.MaxEventAge = jsii.Number(0), duration(topology.SweepInterval)
	}
	function := awslambda.NewFunction(scope, &id, settings)
	if props.source != nil {
		function.AddEventSourceMapping(jsii.String("Source"), &awslambda.EventSourceMappingOptions{
			EventSourceArn:          props.source.QueueArn(),
			BatchSize:               jsii.Number(props.stage.BatchSize),
			ReportBatchItemFailures: jsii.Bool(true),
		})
		props.source.GrantConsumeMessages(function)
	}
	for _, queue := range props.sendsTo {
		queue.Grant(function, jsii.String("sqs:SendMessage"))
	}
	return function, nil
}

// bundle writes a function's binary and its configuration into a folder. It needs no Docker.
func bundle(folder string, props functionProps) error {
	build := exec.CommandContext(context.Background(), "go", "build",
		// Equal sources give an equal binary, so that a deployment changes only what has changed.
		"-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-tags=lambda.norpc",
		// These shorten a first deployment: the binary is stripped anyway, and EC2's client is huge.
		"-gcflags=all=-dwarf=false", "-gcflags=github.com/aws/aws-sdk-go-v2/service/ec2=-dwarf=false -l",
		"-o", filepath.Join(folder, "bootstrap"), functionsPackage+props.stage.Function)
	build.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	settings, err := os.ReadFile(props.configFile)
	if err != nil {
		return err
	}
	// Lambda runs as another user.
	return os.WriteFile(filepath.Join(folder, topology.ConfigFile), settings, 0o644)
}
