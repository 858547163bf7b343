package stack

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// addRules returns the ARNs of those that feed the events queue.
// It does without awseventstargets, which doubles the CDK packages that every user must compile.
func addRules(scope constructs.Construct, p *Parts, spec Spec) (arns []string) {
	installation := topology.InstallationOf(spec.Config)
	for _, rule := range topology.Rules(spec.Config) {
		pattern := map[string]any{"source": rule.Pattern.Source, "detail-type": rule.Pattern.DetailType}
		when := fixed(true)
		switch detail := rule.Pattern.Detail; {
		case rule.ID == topology.RebalanceRule:
			when = spec.rebalances
		case detail == nil:
		case rule.ID == topology.TerminateRule:
			pattern["detail"] = spec.active.value(detail)
		default:
			pattern["detail"] = detail
		}
		made := awsevents.NewCfnRule(scope, &rule.ID, &awsevents.CfnRuleProps{
			Description:  jsii.String(installation.Describe(rule.Purpose)),
			EventPattern: pattern,
			State:        jsii.String("ENABLED"),
			Targets:      []*awsevents.CfnRule_TargetProperty{{Id: jsii.String("Events"), Arn: p.events.QueueArn()}},
		})
		when.include(made)
		arns = append(arns, *when.text(*made.AttrArn()))
	}
	sweep := topology.SweepRule()
	schedule := awsevents.NewCfnRule(scope, &sweep.ID, &awsevents.CfnRuleProps{
		Description:        jsii.String(installation.Describe(sweep.Purpose)),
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
