package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// connectRecords lets drain pass its records to sweep, which alone may reach the receivers.
func connectRecords(p *parts, settings config.Config) {
	for _, function := range []awslambda.Function{p.drain, p.normalDrain, p.sweep} {
		function.AddEnvironment(jsii.String(topology.RecordsQueueVariable), p.records.QueueUrl(), nil)
	}
	p.sweep.AddEnvironment(jsii.String(topology.RecordLogsVariable),
		jsii.String(*p.drain.LogGroup().LogGroupName()+" "+*p.sweep.LogGroup().LogGroupName()), nil)
	p.records.admitOnly(nil, roleARNs(p.drain))
	if settings.Observe {
		return
	}
	allow(p.drain, []string{sendMessage}, *p.records.QueueArn(), nil)
	allow(p.sweep, []string{"sqs:ReceiveMessage", "sqs:DeleteMessage"}, *p.records.QueueArn(), nil)
	for _, receiver := range settings.Receivers {
		if receiver.Kind == config.Topic {
			allow(p.sweep, []string{"sns:Publish"}, receiver.Target, nil)
		} else {
			allowSecret(p.sweep, receiver.Target)
		}
	}
}
