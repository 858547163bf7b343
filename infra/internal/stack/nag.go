package stack

import (
	"regexp"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

// wildcards are the findings of cdk-nag's AwsSolutions-IAM5 that IAM leaves no way around.
var wildcards = []struct{ finding, reason string }{
	{
		`/^Resource::\*$/`,
		"IAM cannot confine describe calls, or Lambda's own management of network interfaces, to a resource.",
	},
	{
		`/^Resource::arn:.*:autoScalingGroup:\*:autoScalingGroupName\/[^*]*(<\*>[^*]*)*$/`,
		"The wildcard stands for the random ID in the ARN of a group that is named in full.",
	},
	{
		`/^Resource::arn:.*:autoScalingGroup:\*:autoScalingGroupName\/\*$/`,
		"A condition confines this to the groups that have the installation's tag.",
	},
	{
		`/^Resource::arn:.*:instance\/\*$/`,
		"Instances come and go. Conditions on their tags confine this to lifeboat's, and to its own tag keys.",
	},
}

// explainWildcards writes the metadata that cdk-nag reads, so that no importer has to compile cdk-nag.
func explainWildcards(scope constructs.Construct) {
	var e explainer
	for _, w := range wildcards {
		e.rules = append(e.rules, map[string]any{
			"id": "AwsSolutions-IAM5", "reason": w.reason, "applies_to": []map[string]string{{"regex": w.finding}},
		})
	}
	// An aspect also sees the policies into which the CDK splits one that has grown too large.
	awscdk.Aspects_Of(scope).Add(&e, &awscdk.AspectOptions{Priority: awscdk.AspectPriority_MUTATING()})
}

func explainRotation(secret awscdk.CfnResource) {
	secret.AddMetadata(jsii.String("cdk_nag"), map[string]any{"rules_to_suppress": []map[string]string{{
		"id":     "AwsSolutions-SMG4",
		"reason": "Each cluster's webhook configuration has to follow a rotation, as docs/webhook.md shows.",
	}}})
}

var iamPolicy = regexp.MustCompile(`^AWS::IAM::.*Policy$`)

type explainer struct{ rules []map[string]any }

// Visit is the CDK's call for each construct.
func (e *explainer) Visit(construct constructs.IConstruct) {
	if resource, ok := construct.(awscdk.CfnResource); ok && iamPolicy.MatchString(*resource.CfnResourceType()) {
		resource.AddMetadata(jsii.String("cdk_nag"), map[string]any{"rules_to_suppress": e.rules})
	}
}
