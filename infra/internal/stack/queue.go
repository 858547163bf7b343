package stack

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// deadLetterRetention is the longest that SQS allows.
const deadLetterRetention = 14 * 24 * time.Hour

const sendMessage = "sqs:SendMessage"

type queue struct {
	awssqs.Queue
	id    string
	dead  awssqs.Queue
	stage topology.Stage
}

func newQueue(scope constructs.Construct, id string, stage topology.Stage) queue {
	common := awssqs.QueueProps{Encryption: awssqs.QueueEncryption_SQS_MANAGED, EnforceSSL: jsii.Bool(true)}
	// CloudFormation rejects "FifoQueue: false".
	if stage.FIFO {
		common.Fifo = jsii.Bool(true)
	}
	dead, live := common, common
	dead.RetentionPeriod = duration(deadLetterRetention)
	q := queue{id: id, stage: stage, dead: awssqs.NewQueue(scope, jsii.String(id+"DeadLetters"), &dead)}
	live.VisibilityTimeout = duration(stage.Visibility)
	live.DeadLetterQueue = &awssqs.DeadLetterQueue{Queue: q.dead, MaxReceiveCount: jsii.Number(stage.MaxReceives)}
	q.Queue = awssqs.NewQueue(scope, &id, &live)
	return q
}

// admitNotices lets in the rules, and the roles and topics through which hooks notify.
func (q queue) admitNotices(rules, hookSenders []string) {
	isTopic := func(arn string) bool { return strings.Contains(arn, ":sns:") }
	roles := slices.DeleteFunc(slices.Clone(hookSenders), isTopic)
	topics := slices.DeleteFunc(slices.Clone(hookSenders), func(arn string) bool { return !isTopic(arn) })
	q.admitService(eventBridge(), rules)
	q.admitService(awsiam.NewServicePrincipal(jsii.String("sns.amazonaws.com"), nil), topics)
	q.admitOnly(slices.Concat(rules, topics), roles)
}

func (q queue) admitService(service awsiam.IPrincipal, sources []string) {
	if len(sources) > 0 {
		q.addPolicy(awsiam.Effect_ALLOW, service, conditions{"ArnEquals": {"aws:SourceArn": sources}})
	}
}

// admitOnly shuts out the account's other roles too, since whoever can write here can have a node drained.
func (q queue) admitOnly(sources, roles []string) {
	others := condition{}
	for key, arns := range map[string][]string{"aws:SourceArn": sources, "aws:PrincipalArn": roles} {
		if len(arns) > 0 {
			others[key] = arns
		}
	}
	q.addPolicy(awsiam.Effect_DENY, awsiam.NewAnyPrincipal(), conditions{
		"ArnNotEquals": others,
		// SQS itself sends, when an operator moves dead letters back.
		"StringNotEqualsIfExists": {"aws:CalledViaLast": {"sqs.amazonaws.com"}},
	})
}

func (q queue) addPolicy(effect awsiam.Effect, principal awsiam.IPrincipal, where conditions) {
	q.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Effect: effect, Principals: &[]awsiam.IPrincipal{principal}, Actions: jsii.Strings(sendMessage),
		Resources: &[]*string{q.QueueArn()}, Conditions: where.untyped(),
	}))
}

func roleARNs(functions ...awslambda.Function) (arns []string) {
	for _, function := range functions {
		arns = append(arns, *function.Role().RoleArn())
	}
	return arns
}

func duration(d time.Duration) awscdk.Duration {
	return awscdk.Duration_Seconds(jsii.Number(d.Seconds()))
}
