package infra

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

func addRules(scope constructs.Construct, events awssqs.IQueue, settings config.Config) {
	route(scope, "TerminateRule", events, map[string]any{
		"source":      []string{"aws.autoscaling"},
		"detail-type": []string{"EC2 Instance-terminate Lifecycle Action"},
		"detail":      map[string][]string{"LifecycleHookName": {topology.TerminateHook}},
	})
	route(scope, "LaunchRule", events, map[string]any{
		"source":      []string{"aws.autoscaling"},
		"detail-type": []string{"EC2 Instance-launch Lifecycle Action"},
		"detail":      map[string][]string{"LifecycleHookName": {topology.LaunchHook}},
	})
	// A spot event names no group, so strangers' arrive too, and dispatch drops them.
	route(scope, "SpotRule", events, map[string]any{
		"source":      []string{"aws.ec2"},
		"detail-type": []string{"EC2 Spot Instance Interruption Warning"},
	})
	route(scope, "MaintenanceRule", events, map[string]any{
		"source":      []string{"aws.health"},
		"detail-type": []string{"AWS Health Event"},
		"detail":      map[string][]string{"service": {"EC2"}, "eventTypeCategory": {"scheduledChange"}},
	})
	if slices.ContainsFunc(settings.Clusters, func(c config.Cluster) bool { return c.ReplaceOnRebalance }) {
		route(scope, "RebalanceRule", events, map[string]any{
			"source":      []string{"aws.ec2"},
			"detail-type": []string{"EC2 Instance Rebalance Recommendation"},
		})
	}
}

// route does without awseventstargets, which doubles the CDK packages that every user must compile.
func route(scope constructs.Construct, id string, to awssqs.IQueue, pattern map[string]any) {
	rule := awsevents.NewCfnRule(scope, &id, &awsevents.CfnRuleProps{
		EventPattern: pattern,
		State:        jsii.String("ENABLED"),
		Targets:      []*awsevents.CfnRule_TargetProperty{{Id: jsii.String("Events"), Arn: to.QueueArn()}},
	})
	to.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Principals: &[]awsiam.IPrincipal{eventBridge()},
		Actions:    jsii.Strings("sqs:SendMessage"),
		Resources:  &[]*string{to.QueueArn()},
		Conditions: &map[string]any{"ArnEquals": map[string]*string{"aws:SourceArn": rule.AttrArn()}},
	}))
}

func schedule(scope constructs.Construct, id string, function awslambda.Function) {
	rule := awsevents.NewCfnRule(scope, &id, &awsevents.CfnRuleProps{
		ScheduleExpression: awsevents.Schedule_Rate(duration(topology.SweepInterval)).ExpressionString(),
		State:              jsii.String("ENABLED"),
		Targets:            []*awsevents.CfnRule_TargetProperty{{Id: jsii.String("Function"), Arn: function.FunctionArn()}},
	})
	function.AddPermission(&id, &awslambda.Permission{Principal: eventBridge(), SourceArn: rule.AttrArn()})
}

func eventBridge() awsiam.IPrincipal {
	return awsiam.NewServicePrincipal(jsii.String("events.amazonaws.com"), nil)
}
