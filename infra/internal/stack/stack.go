// Package stack makes an installation's resources, for the construct and for the plain template alike.
package stack

import (
	"maps"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Description is the stack's.
const Description = "lifeboat: drains Kubernetes nodes before EC2 takes them away"

// Parts are the queues and functions of an installation.
type Parts struct {
	events, jobs, normalJobs, launches queue
	dispatch, drain, launch, sweep     awslambda.Function
	// records is read by sweep itself, and is not among the queues that feed a function.
	records queue
	// normalDrain has drain's role and log group.
	normalDrain awslambda.Function
	// webhook is nil unless a cluster has asked for it.
	webhook awslambda.Function
}

func (p *Parts) queues() []queue { return []queue{p.events, p.jobs, p.normalJobs, p.launches} }

// functions are those with a role and a log group of their own.
func (p *Parts) functions() []awslambda.Function {
	functions := []awslambda.Function{p.dispatch, p.drain, p.launch, p.sweep}
	if p.webhook == nil {
		return functions
	}
	return append(functions, p.webhook)
}

// EventsQueue takes the notices.
func (p *Parts) EventsQueue() awssqs.IQueue { return p.events.Queue }

// Roles are those of dispatch, drain, launch and sweep, and then the webhook's if there is one.
func (p *Parts) Roles() (roles []awsiam.IRole) {
	for _, function := range p.functions() {
		roles = append(roles, function.Role())
	}
	return roles
}

// Add fills an empty construct.
//
// The queues' construct IDs are a stored format: a change would replace a queue, and lose its jobs.
func Add(root constructs.Construct, spec Spec) (*Parts, error) {
	// Hooks depend on all of this: none may hold up an instance before lifeboat can answer, or after.
	service := constructs.NewConstruct(root, jsii.String("Default"))
	p := &Parts{
		events:     newQueue(service, "Events", topology.Dispatch()),
		jobs:       newQueue(service, "Jobs", topology.UrgentDrain()),
		normalJobs: newQueue(service, "NormalJobs", topology.NormalDrain()),
		launches:   newQueue(service, "Launches", topology.Launch()),
		records:    newQueue(service, "Records", topology.Records()),
	}
	if err := addFunctions(service, p, spec); err != nil {
		return nil, err
	}
	connectRecords(p, spec)
	grantReads(p)
	grantWrites(p, spec)
	p.events.admitNotices(addRules(service, p, spec), spec.HookSenders)
	drainers := roleARNs(p.dispatch, p.drain, p.sweep)
	p.jobs.admitOnly(nil, drainers)
	if p.webhook != nil {
		drainers = append(drainers, *spec.webhook.text(*p.webhook.Role().RoleArn()))
	}
	p.normalJobs.admitOnly(nil, drainers)
	p.launches.admitOnly(nil, roleARNs(p.dispatch, p.launch))
	explainWildcards(service)

	if spec.InstallsHooks() {
		addHooks(root, spec.Config, service)
	}
	addDashboard(root, p, spec, addAlarms(root, p, spec))
	for _, tag := range spec.Tags {
		awscdk.Tags_Of(root).Add(&tag.Key, &tag.Value, nil)
	}
	return p, nil
}

func addFunctions(service constructs.Construct, p *Parts, spec Spec) (err error) {
	common := shared{spec, map[string]*string{
		topology.EventsQueueVariable: p.events.QueueUrl(), topology.DrainQueueVariable: p.jobs.QueueUrl(),
		topology.NormalQueueVariable: p.normalJobs.QueueUrl(), topology.LaunchQueueVariable: p.launches.QueueUrl(),
		topology.DryRunVariable: jsii.String(""), topology.EndpointVariable: jsii.String(""),
	}}
	maps.Copy(common.environment, spec.variables)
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
			return err
		}
		allowIntoClusters(*f.function, spec.entrances)
	}
	normal := functionProps{topology.NormalDrain(), p.normalJobs.Queue, lanes, common}
	if p.normalDrain, err = newLane(service, "NormalDrain", p.drain, normal); err != nil {
		return err
	}
	// In an upgrade, no job goes to the new queue before something reads it.
	for _, sender := range []awslambda.Function{p.dispatch, p.drain, p.sweep} {
		underlying[awslambda.CfnFunction](sender).Node().AddDependency(p.normalDrain)
	}
	if !spec.webhook.on {
		return nil
	}
	return addWebhook(service, p, common)
}
