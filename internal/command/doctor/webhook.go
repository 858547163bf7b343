package doctor

import (
	"context"
	"fmt"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/secret"
	"github.com/lifeboat-k8s/lifeboat/internal/hold"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/probe"
)

const (
	webhookAnswers  = "a dry-run eviction has reached the webhook, and was answered"
	webhookIsSilent = "a dry-run eviction got no answer from the webhook, so other drainers' evictions are not held"
)

// WebhookURL asks the installation that answers for a cluster where the API server is to send its evictions.
// The URL holds a secret.
func WebhookURL(ctx context.Context, account aws.Config, cluster string) (string, error) {
	problem := fmt.Errorf("the deployed lifeboat.yaml has no cluster named %q", cluster)
	var observer *probe.Report
	for _, e := range (Doctor{AWS: account}).exams(ctx) {
		switch stack := e.findStack(ctx); {
		case stack == nil:
			problem = e.firstFinding()
		case !e.settings.HasCluster(cluster):
		case stack.Webhook == nil || !e.settings.Cluster(cluster).Webhook:
			problem = fmt.Errorf("cluster %s has no webhook: give it 'webhook: true' in lifeboat.yaml, and run `cdk deploy`",
				cluster)
		case e.settings.Observe:
			observer = stack
		default:
			return urlAt(ctx, account, stack, cluster)
		}
	}
	if observer == nil {
		return "", problem
	}
	return urlAt(ctx, account, observer, cluster)
}

func urlAt(ctx context.Context, account aws.Config, stack *probe.Report, cluster string) (string, error) {
	value, err := secret.Current(ctx, account, stack.Webhook.Secret)
	if err != nil {
		return "", fmt.Errorf("reading the webhook's secret: %w", err)
	}
	var address *kube.Address
	for _, c := range stack.Clusters {
		if c.Name == cluster {
			address = c.Address
		}
	}
	return url.JoinPath(stack.Webhook.URL, string(hold.NewPath(value, cluster, address)))
}

// checkWebhook says nothing of a cluster that neither asks for a webhook nor has one.
func (e *exam) checkWebhook(c probe.Cluster) {
	about, isWanted := e.about(Webhook, c.Name), e.settings.Cluster(c.Name).Webhook
	apply := "in that cluster, run `lifeboat rbac --webhook " + c.Name + " | kubectl apply -f -`"
	switch {
	case c.WebhookAnswers:
		about.ok(webhookAnswers)
	case !isWanted:
	case c.Unreachable != "":
		about.add(Skipped, "the cluster cannot be reached", "")
	case c.WebhookTrouble != "":
		about.fail("a dry-run eviction failed: "+c.WebhookTrouble, apply+", and read the webhook function's log")
	default:
		about.fail(webhookIsSilent, apply+"; if the control plane cannot reach Lambda, use `lifeboat serve`")
	}
}
