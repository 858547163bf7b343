// Command app is the CDK app that cdk.json runs: one stack, from one lifeboat.yaml.
package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/lifeboat-k8s/lifeboat/infra"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "lifeboat:", err)
		os.Exit(1)
	}
}

func run() error {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	setting := func(key string) string {
		value, _ := app.Node().TryGetContext(&key).(string)
		return value
	}
	stack := awscdk.NewStack(app, jsii.String("Lifeboat"), &awscdk.StackProps{
		Description: jsii.String("lifeboat: drains Kubernetes nodes before EC2 takes them away"),
	})
	props := infra.Props{ConfigFile: cmp.Or(setting("config"), topology.ConfigFile)}
	switch architecture := setting("architecture"); architecture {
	case "", "arm64":
	case "amd64", "x86_64":
		props.Architecture = awslambda.Architecture_X86_64()
	default:
		return fmt.Errorf("architecture is %q: use arm64 or amd64", architecture)
	}
	lifeboat, err := infra.New(stack, "Lifeboat", props)
	if err != nil {
		return err
	}
	awscdk.NewCfnOutput(stack, jsii.String("EventsQueueArn"),
		&awscdk.CfnOutputProps{Value: lifeboat.EventsQueue().QueueArn()})
	if setting("nag") == "true" {
		awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	}
	app.Synth(nil)
	return nil
}
