package doctor

import (
	"context"
	"fmt"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/secret"
	"github.com/lifeboat-k8s/lifeboat/internal/hold"
	"github.com/lifeboat-k8s/lifeboat/internal/probe"
)

// WebhookURL asks the deployed stack where a cluster's API server is to send its evictions. The URL holds a secret.
func WebhookURL(ctx context.Context, account aws.Config, cluster string) (string, error) {
	e := Doctor{AWS: account}.newExam()
	stack := e.findStack(ctx)
	switch {
	case stack == nil:
		return "", e.firstFinding()
	case !e.settings.HasCluster(cluster):
		return "", fmt.Errorf("the deployed lifeboat.yaml has no cluster named %q", cluster)
	case stack.Webhook == nil || !e.settings.Cluster(cluster).Webhook:
		return "", fmt.Errorf("cluster %s has no webhook: give it 'webhook: true' in lifeboat.yaml, and run `cdk deploy`",
			cluster)
	}
	value, err := secret.Current(ctx, account, stack.Webhook.Secret)
	if err != nil {
		return "", fmt.Errorf("reading the webhook's secret: %w", err)
	}
	return url.JoinPath(stack.Webhook.URL, cluster, hold.Token(value, cluster))
}

// checkWebhook says nothing of a cluster that neither asks for a webhook nor has one.
func (e *exam) checkWebhook(c probe.Cluster) {
	about, isWanted := e.about(Webhook, c.Name), e.settings.Cluster(c.Name).Webhook
	apply := "in that cluster, run `lifeboat rbac --webhook " + c.Name + " | kubectl apply -f -`"
	switch {
	case c.WebhookAnswers:
		about.ok("a dry-run eviction has reached the webhook, and was answered")
	case !isWanted:
	case c.Unreachable != "":
		about.add(Skipped, "the cluster cannot be reached", "")
	case c.WebhookTrouble != "":
		about.fail("a dry-run eviction failed: "+c.WebhookTrouble, apply+", and read the webhook function's log")
	default:
		about.fail("a dry-run eviction got no answer from the webhook, so other drainers' evictions are not held",
			apply+"; if the control plane cannot reach Lambda, use `lifeboat serve`")
	}
}
