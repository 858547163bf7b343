// Command app is the CDK app that cdk.json runs: one stack, from one lifeboat.yaml.
package main

import (
	"fmt"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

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
	configFile := topology.ConfigFile
	if path, ok := app.Node().TryGetContext(jsii.String("config")).(string); ok {
		configFile = path
	}
	stack := awscdk.NewStack(app, jsii.String("Lifeboat"), &awscdk.StackProps{
		Description: jsii.String("lifeboat: drains Kubernetes nodes before EC2 takes them away"),
	})
	if _, err := infra.New(stack, "Lifeboat", infra.Props{ConfigFile: configFile}); err != nil {
		return err
	}
	app.Synth(nil)
	return nil
}
