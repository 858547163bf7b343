// Package infra is lifeboat as a CDK construct.
package infra

import (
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
	addRules(service, events)

	dispatch, err := newFunction(service, "Dispatch", functionProps{stage: topology.Dispatch(), source: events, jobs: jobs, configFile: props.ConfigFile})
	if err != nil {
		return nil, err
	}
	drain, err := newFunction(service, "Drain", functionProps{stage: topology.Drain(), source: jobs, jobs: jobs, configFile: props.ConfigFile})
	if err != nil {
		return nil, err
	}

	allowAnywhere(dispatch, "ec2:DescribeInstances", "autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeLifecycleHooks")
	allowOnOurGroups(dispatch, settings, "autoscaling:RecordLifecycleActionHeartbeat")
	allowOnOurGroups(drain, settings, "autoscaling:RecordLifecycleActionHeartbeat", "autoscaling:CompleteLifecycleAction")
	allowIntoClusters(dispatch, settings)
	allowIntoClusters(drain, settings)

	addHooks(root, settings, service)
	return &Lifeboat{Construct: root}, nil
}
