package kube

import (
	"context"
	"errors"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These begin the webhook's warnings, by which TryWebhook knows it.
const (
	WebhookWouldAllow = "lifeboat would allow this eviction: "
	WebhookDoubts     = "lifeboat could not look at the pod, and allows its eviction: "
)

// ErrWebhookSilent is all that a client learns of a webhook that is missing or fails, since failures are ignored.
var ErrWebhookSilent = errors.New("a dry-run eviction got no answer from it")

// TryWebhook makes a dry run of evicting a pod that does not exist. Admission comes before the search for the pod.
func (c *Client) TryWebhook(ctx context.Context) error {
	meta := metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: "lifeboat-doctor"}
	result := c.requestFor(&policyv1.Eviction{ObjectMeta: meta}).Param("dryRun", metav1.DryRunAll).Do(ctx)
	for _, warning := range result.Warnings() {
		if doubt, found := strings.CutPrefix(warning.Text, WebhookDoubts); found {
			return errors.New("it answers, but cannot read the cluster: " + doubt)
		} else if strings.HasPrefix(warning.Text, WebhookWouldAllow) {
			return nil
		}
	}
	if err := result.Error(); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return ErrWebhookSilent
}
