package infra

import (
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// deadLetterRetention is the longest that SQS allows.
const deadLetterRetention = 14 * 24 * time.Hour

func newQueue(scope constructs.Construct, id string, stage topology.Stage) awssqs.Queue {
	common := awssqs.QueueProps{Encryption: awssqs.QueueEncryption_SQS_MANAGED, EnforceSSL: jsii.Bool(true)}
	// CloudFormation rejects "FifoQueue: false".
	if stage.FIFO {
		common.Fifo = jsii.Bool(true)
	}
	dead, live := common, common
	dead.RetentionPeriod = duration(deadLetterRetention)
	live.VisibilityTimeout = duration(stage.Visibility)
	live.DeadLetterQueue = &awssqs.DeadLetterQueue{
		Queue:           awssqs.NewQueue(scope, jsii.String(id+"DeadLetters"), &dead),
		MaxReceiveCount: jsii.Number(stage.MaxReceives),
	}
	return awssqs.NewQueue(scope, &id, &live)
}

func duration(d time.Duration) awscdk.Duration {
	return awscdk.Duration_Seconds(jsii.Number(d.Seconds()))
}
