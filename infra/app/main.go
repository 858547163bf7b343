// Command app is the CDK app that cdk.json runs: one stack, from one lifeboat.yaml.
package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/lifeboat-k8s/lifeboat/infra/internal/stack"
	"github.com/lifeboat-k8s/lifeboat/internal/config"

	"github.com/aws/aws-cdk-go/awscdk/v2"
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
	defer infra.CloseRuntime()
	app := awscdk.NewApp(nil)
	setting := func(key string) string {
		value, _ := app.Node().TryGetContext(&key).(string)
		return value
	}
	props := infra.Props{ConfigFile: cmp.Or(setting("config"), topology.ConfigFile)}
	settings, err := config.Load(props.ConfigFile)
	if err != nil {
		return err
	}
	if props.Architecture, err = stack.ArchitectureNamed(setting("architecture")); err != nil {
		return err
	}
	scope := awscdk.NewStack(app, jsii.String("Lifeboat"), &awscdk.StackProps{
		StackName:   jsii.String(topology.InstallationOf(settings).Suffixed("Lifeboat", "-")),
		Description: jsii.String(stack.Description),
	})
	lifeboat, err := infra.New(scope, "Lifeboat", props)
	if err != nil {
		return err
	}
	awscdk.NewCfnOutput(scope, jsii.String("EventsQueueArn"),
		&awscdk.CfnOutputProps{Value: lifeboat.EventsQueue().QueueArn()})
	if setting("nag") == "true" {
		awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	}
	app.Synth(nil)
	return nil
}
