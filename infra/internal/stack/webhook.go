package stack

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// addWebhook adds the function, its public URL and its secret. Secrets Manager makes that, so the template has none.
//
// The construct IDs are a stored format: a new URL or secret would cut every cluster off.
func addWebhook(scope constructs.Construct, p *Parts, common shared) (err error) {
	props := functionProps{topology.Webhook(), nil, []queue{p.normalJobs}, common}
	if p.webhook, err = newFunction(scope, "Webhook", props); err != nil {
		return err
	}
	function := underlying[awslambda.CfnFunction](p.webhook)
	// Reserved executions are also the most that it gets, so a flood cannot take those of the drains.
	// To Lambda, a reservation of 0 means that the function never runs.
	common.reserves.set(function, "ReservedConcurrentExecutions", common.webhookConcurrency)
	// In an upgrade, no held eviction is queued for a function that cannot read it yet.
	function.Node().AddDependency(p.normalDrain)
	// The API server signs in to no webhook.
	url := p.webhook.AddFunctionUrl(&awslambda.FunctionUrlOptions{AuthType: awslambda.FunctionUrlAuthType_NONE})

	secret := awssecretsmanager.NewCfnSecret(scope, jsii.String("WebhookSecret"), &awssecretsmanager.CfnSecretProps{
		Description: jsii.String("lifeboat: the tokens in the URLs of the eviction webhook are made from this"),
		GenerateSecretString: &awssecretsmanager.CfnSecret_GenerateSecretStringProperty{
			PasswordLength: jsii.Number(64), ExcludePunctuation: jsii.Bool(true),
		},
	})
	explainRotation(secret)
	p.webhook.AddEnvironment(jsii.String(topology.WebhookSecretVariable), secret.Ref(), nil)
	// Sweep tells the commands of both. It may not read the secret.
	p.sweep.AddEnvironment(jsii.String(topology.WebhookSecretVariable), common.webhook.text(*secret.Ref()), nil)
	p.sweep.AddEnvironment(jsii.String(topology.WebhookURLVariable), common.webhook.text(*url.Url()), nil)

	allow(always(p.webhook), []string{"secretsmanager:GetSecretValue"}, *secret.Ref(), nil)
	allowIntoClusters(p.webhook, slices.DeleteFunc(slices.Clone(common.entrances), func(e entrance) bool {
		return !e.hasWebhook
	}))
	for _, part := range *scope.Node().Children() {
		if strings.HasPrefix(*part.Node().Id(), "Webhook") {
			common.webhook.include(part)
		}
	}
	return nil
}
