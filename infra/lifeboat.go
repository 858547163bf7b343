// Package infra is lifeboat as a CDK construct.
package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Props configure an installation.
type Props struct {
	// ConfigFile is the path of lifeboat.yaml.
	ConfigFile string
}

// Lifeboat is the installation for one account and region.
type Lifeboat struct {
	constructs.Construct
}

// New adds lifeboat to a stack. It compiles the functions with the go command.
//
// The queues' construct IDs are a stored format: a change would replace a queue, and lose its jobs.
func New(scope constructs.Construct, id string, props Props) (*Lifeboat, error) {
	settings, err := config.Load(props.ConfigFile)
	if err != nil {
		return nil, err
	}
	root := constructs.NewConstruct(scope, &id)
	// Hooks depend on all of this: none may hold up an instance before lifeboat can answer, or after.
	service := constructs.NewConstruct(root, jsii.String("Default"))

	events := newQueue(service, "Events", topology.Dispatch())
	jobs := newQueue(service, "Jobs", topology.Drain())
	launches := newQueue(service, "Launches", topology.Launch())
	addRules(service, events, settings)

	common := shared{props.ConfigFile, map[string]*string{topology.DrainQueueVariable: jobs.QueueUrl(), topology.LaunchQueueVariable: launches.QueueUrl()}}
	var dispatch, drain, launch, sweep awslambda.Function
	for _, f := range []struct {
		function *awslambda.Function
		id       string
		props    functionProps
	}{
		{&dispatch, "Dispatch", functionProps{topology.Dispatch(), events, []awssqs.Queue{jobs, launches}, common}},
		{&drain, "Drain", functionProps{topology.Drain(), jobs, []awssqs.Queue{jobs}, common}},
		{&launch, "Launch", functionProps{topology.Launch(), launches, []awssqs.Queue{launches}, common}},
		{&sweep, "Sweep", functionProps{topology.Sweep(), nil, []awssqs.Queue{jobs}, common}},
	} {
		if *f.function, err = newFunction(service, f.id, f.props); err != nil {
			return nil, err
		}
		allowIntoClusters(*f.function, settings)
	}
	schedule(service, "SweepRule", sweep)

	grantAWS(dispatch, drain, launch, sweep, settings)

	addHooks(root, settings, service)
	return &Lifeboat{Construct: root}, nil
}
