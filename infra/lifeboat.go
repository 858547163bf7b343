// Package infra is lifeboat as a CDK construct. The folder example has an app that uses it.
package infra

import (
	"errors"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/lifeboat-k8s/lifeboat/infra/internal/stack"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

// Props configure an installation.
type Props struct {
	// ConfigFile is the path of lifeboat.yaml.
	ConfigFile string
	// AlarmTopic and Network take the place of the file's alarmTopic and vpc, for resources of the same app.
	AlarmTopic awssns.ITopic
	Network    *Network
	// Architecture defaults to arm64.
	Architecture awslambda.Architecture
}

// A Network is where the functions run. Its subnets need a route to AWS's APIs, as well as to the clusters.
type Network struct {
	Subnets        []awsec2.ISubnet
	SecurityGroups []awsec2.ISecurityGroup
}

// Lifeboat is one installation, which serves one account and region.
type Lifeboat struct {
	constructs.Construct
	parts *stack.Parts
}

// New adds lifeboat to a stack. It compiles the functions with the go command, in the working directory's module.
func New(scope constructs.Construct, id string, props Props) (*Lifeboat, error) {
	settings, err := props.load()
	if err != nil {
		return nil, err
	}
	root := constructs.NewConstruct(scope, &id)
	parts, err := stack.Add(root, stack.FromFile(settings, props.Architecture))
	if err != nil {
		return nil, err
	}
	return &Lifeboat{root, parts}, nil
}

// EventsQueue takes the notices. A hook that has it as its target must be listed in hookSenders.
func (l *Lifeboat) EventsQueue() awssqs.IQueue { return l.parts.EventsQueue() }

// Roles are those of dispatch, drain, launch and sweep, and then the webhook's if there is one,
// for what only your app knows of, such as the key of a kubeconfig's secret.
func (l *Lifeboat) Roles() []awsiam.IRole { return l.parts.Roles() }

func (p Props) load() (config.Config, error) {
	settings, err := config.LoadForStack(p.ConfigFile)
	if err != nil {
		return settings, err
	}
	if p.AlarmTopic != nil {
		settings.AlarmTopic = *p.AlarmTopic.TopicArn()
	}
	if p.Network == nil {
		return settings, nil
	}
	if len(p.Network.Subnets) == 0 || len(p.Network.SecurityGroups) == 0 ||
		slices.Contains(p.Network.Subnets, nil) || slices.Contains(p.Network.SecurityGroups, nil) {
		return settings, errors.New("the Network needs at least one subnet and one security group")
	}
	settings.Subnets, settings.SecurityGroups = nil, nil
	for _, subnet := range p.Network.Subnets {
		settings.Subnets = append(settings.Subnets, *subnet.SubnetId())
	}
	for _, group := range p.Network.SecurityGroups {
		settings.SecurityGroups = append(settings.SecurityGroups, *group.SecurityGroupId())
	}
	return settings, nil
}
