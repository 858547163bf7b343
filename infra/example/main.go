// Command example is a CDK app of your own that holds lifeboat, beside the network and the topic that it uses.
package main

import (
	"log"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/infra"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	defer infra.CloseRuntime()
	app := awscdk.NewApp(nil)
	stack := awscdk.NewStack(app, jsii.String("Platform"), nil)
	vpc := awsec2.NewVpc(stack, jsii.String("Vpc"), &awsec2.VpcProps{MaxAzs: jsii.Number(2)})
	// The clusters' own security groups must let this one in on port 443.
	drainer := awsec2.NewSecurityGroup(stack, jsii.String("Drainer"), &awsec2.SecurityGroupProps{Vpc: vpc})

	lifeboat, err := infra.New(stack, "Lifeboat", infra.Props{
		ConfigFile: "lifeboat.yaml",
		AlarmTopic: awssns.NewTopic(stack, jsii.String("Pager"), nil),
		Network:    &infra.Network{Subnets: *vpc.PrivateSubnets(), SecurityGroups: []awsec2.ISecurityGroup{drainer}},
	})
	if err != nil {
		return err
	}

	// A kubeconfig's secret may be encrypted with a key of your own.
	key := awskms.NewKey(stack, jsii.String("Kubeconfigs"), nil)
	for _, role := range lifeboat.Roles() {
		key.GrantDecrypt(role)
	}
	awscdk.NewCfnOutput(stack, jsii.String("EventsQueue"),
		&awscdk.CfnOutputProps{Value: lifeboat.EventsQueue().QueueArn()})
	app.Synth(nil)
	return nil
}
