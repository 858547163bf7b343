// Package infra is lifeboat as a CDK construct. The folder example has an app that uses it.
package infra

import (
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// maxGroups keeps the template under CloudFormation's 1 MB, and each role within IAM's ten managed policies.
const maxGroups = 80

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

// Lifeboat is the installation for one account and region.
type Lifeboat struct {
	constructs.Construct
	parts *parts
}

type parts struct {
	events, jobs, normalJobs, launches queue
	dispatch, drain, launch, sweep     awslambda.Function
	// records is read by sweep itself, and is not among the queues that feed a function.
	records queue
	// normalDrain has drain's role and log group.
	normalDrain awslambda.Function
	// webhook is nil unless a cluster has asked for it.
	webhook awslambda.Function
}

func (p *parts) queues() []queue { return []queue{p.events, p.jobs, p.normalJobs, p.launches} }

// functions are those with a role and a log group of their own.
func (p *parts) functions() []awslambda.Function {
	return p.withWebhook(p.dispatch, p.drain, p.launch, p.sweep)
}

func (p *parts) withWebhook(functions ...awslambda.Function) []awslambda.Function {
	if p.webhook == nil {
		return functions
	}
	return append(functions, p.webhook)
}

// New adds lifeboat to a stack. It compiles the functions with the go command, in the working directory's module.
//
// The queues' construct IDs are a stored format: a change would replace a queue, and lose its jobs.
func New(scope constructs.Construct, id string, props Props) (*Lifeboat, error) {
	settings, err := props.load()
	if err != nil {
		return nil, err
	}
	root := constructs.NewConstruct(scope, &id)
	// Hooks depend on all of this: none may hold up an instance before lifeboat can answer, or after.
	service := constructs.NewConstruct(root, jsii.String("Default"))

	p := &parts{
		events:     newQueue(service, "Events", topology.Dispatch()),
		jobs:       newQueue(service, "Jobs", topology.UrgentDrain()),
		normalJobs: newQueue(service, "NormalJobs", topology.NormalDrain()),
		launches:   newQueue(service, "Launches", topology.Launch()),
		records:    newQueue(service, "Records", topology.Records()),
	}
	common := shared{settings, props.Architecture, map[string]*string{
		topology.EventsQueueVariable: p.events.QueueUrl(), topology.DrainQueueVariable: p.jobs.QueueUrl(),
		topology.NormalQueueVariable: p.normalJobs.QueueUrl(), topology.LaunchQueueVariable: p.launches.QueueUrl(),
		topology.DryRunVariable: jsii.String(""), topology.EndpointVariable: jsii.String(""),
	}}
	lanes := []queue{p.jobs, p.normalJobs}
	for _, f := range []struct {
		function *awslambda.Function
		id       string
		props    functionProps
	}{
		{&p.dispatch, "Dispatch", functionProps{topology.Dispatch(), p.events.Queue, append(lanes, p.launches), common}},
		{&p.drain, "Drain", functionProps{topology.UrgentDrain(), p.jobs.Queue, lanes, common}},
		{&p.launch, "Launch", functionProps{topology.Launch(), p.launches.Queue, []queue{p.launches}, common}},
		{&p.sweep, "Sweep", functionProps{topology.Sweep(), nil, lanes, common}},
	} {
		if *f.function, err = newFunction(service, f.id, f.props); err != nil {
			return nil, err
		}
		allowIntoClusters(*f.function, settings)
	}
	normal := functionProps{topology.NormalDrain(), p.normalJobs.Queue, lanes, common}
	if p.normalDrain, err = newLane(service, "NormalDrain", p.drain, normal); err != nil {
		return nil, err
	}
	// In an upgrade, no job goes to the new queue before something reads it.
	for _, sender := range []awslambda.Function{p.dispatch, p.drain, p.sweep} {
		underlying[awslambda.CfnFunction](sender).Node().AddDependency(p.normalDrain)
	}
	if settings.HasWebhook() {
		if err := addWebhook(service, p, common); err != nil {
			return nil, err
		}
	}
	connectRecords(p, settings)
	grantReads(p)
	if !settings.Observe {
		grantWrites(p, settings)
	}
	p.events.admitNotices(addRules(service, p, settings), settings.HookSenders)
	p.jobs.admitOnly(nil, roleARNs(p.dispatch, p.drain, p.sweep))
	p.normalJobs.admitOnly(nil, roleARNs(p.withWebhook(p.dispatch, p.drain, p.sweep)...))
	p.launches.admitOnly(nil, roleARNs(p.dispatch, p.launch))
	explainWildcards(p.functions())

	if settings.InstallsHooks() {
		addHooks(root, settings, service)
	}
	addDashboard(root, p, addAlarms(root, p, settings.AlarmTopic))
	return &Lifeboat{root, p}, nil
}

// EventsQueue takes the notices. A hook that has it as its target must be listed in hookSenders.
func (l *Lifeboat) EventsQueue() awssqs.IQueue { return l.parts.events.Queue }

// Roles are those of dispatch, drain, launch and sweep, and then the webhook's if there is one,
// for what only your app knows of, such as the key of a kubeconfig's secret.
func (l *Lifeboat) Roles() []awsiam.IRole {
	var roles []awsiam.IRole
	for _, function := range l.parts.functions() {
		roles = append(roles, function.Role())
	}
	return roles
}

func (p Props) load() (config.Config, error) {
	settings, err := config.Load(p.ConfigFile)
	if err != nil {
		return settings, err
	}
	if listed := len(settings.GroupNames()); listed > maxGroups {
		return settings,
			fmt.Errorf("%s lists %d groups, and a stack has room for %d: tag the others %s=true, as docs/configuration.md shows",
				p.ConfigFile, listed, maxGroups, topology.ManagedTag)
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
