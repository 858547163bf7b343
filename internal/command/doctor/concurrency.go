package doctor

import (
	"context"
	"fmt"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/quota"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
)

// checkConcurrency is told the settings that are, or are about to be, deployed.
func (e *exam) checkConcurrency(ctx context.Context, wanted config.Config) {
	about, reserved := e.about(Concurrency, ""), 0
	if e.deployed && e.settings.HasWebhook() {
		reserved = e.settings.WebhookConcurrency
	}
	switch {
	case !wanted.HasWebhook():
		return
	case wanted.WebhookConcurrency == 0:
		about.add(Warning, "the webhook reserves no executions, so a flood on its public URL can starve the drains, "+
			"and evictions beyond the account's quota are not held",
			"have the quota of concurrent executions raised and set webhookConcurrency, or use `lifeboat serve`")
		return
	case wanted.WebhookConcurrency <= reserved:
		about.ok(fmt.Sprintf("the webhook has reserved %d executions", reserved))
		return
	}
	unreserved, err := quota.Unreserved(ctx, e.lambda)
	switch most := config.MostReservable(unreserved + reserved); {
	case err != nil:
		about.unknown(quota.Right, err)
	case wanted.WebhookConcurrency > most:
		about.fail(fmt.Sprintf("the webhook is to reserve %d executions, and the account has %d to spare, "+
			"so the deployment will fail", wanted.WebhookConcurrency, most),
			fmt.Sprintf("set 'webhookConcurrency: %d' in lifeboat.yaml", config.FittingConcurrency(unreserved+reserved)))
	default:
		about.ok(fmt.Sprintf("the account can spare the %d executions that the webhook is to reserve",
			wanted.WebhookConcurrency))
	}
}
