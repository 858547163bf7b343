package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// addRules returns the ARNs of those that feed the events queue.
// It does without awseventstargets, which doubles the CDK packages that every user must compile.
func addRules(scope constructs.Construct, p *parts, settings config.Config) (arns []string) {
	for _, rule := range topology.Rules(settings) {
		pattern := map[string]any{"source": rule.Pattern.Source, "detail-type": rule.Pattern.DetailType}
		if rule.Pattern.Detail != nil {
			pattern["detail"] = rule.Pattern.Detail
		}
		arns = append(arns, *awsevents.NewCfnRule(scope, &rule.ID, &awsevents.CfnRuleProps{
			Description:  &rule.Description,
			EventPattern: pattern,
			State:        jsii.String("ENABLED"),
			Targets:      []*awsevents.CfnRule_TargetProperty{{Id: jsii.String("Events"), Arn: p.events.QueueArn()}},
		}).AttrArn())
	}
	sweep := topology.SweepRule()
	schedule := awsevents.NewCfnRule(scope, &sweep.ID, &awsevents.CfnRuleProps{
		Description:        &sweep.Description,
		ScheduleExpression: awsevents.Schedule_Rate(duration(topology.SweepInterval)).ExpressionString(),
		State:              jsii.String("ENABLED"),
		Targets:            []*awsevents.CfnRule_TargetProperty{{Id: jsii.String("Function"), Arn: p.sweep.FunctionArn()}},
	})
	p.sweep.AddPermission(&sweep.ID, &awslambda.Permission{Principal: eventBridge(), SourceArn: schedule.AttrArn()})
	return arns
}

func eventBridge() awsiam.IPrincipal {
	return awsiam.NewServicePrincipal(jsii.String("events.amazonaws.com"), nil)
}
