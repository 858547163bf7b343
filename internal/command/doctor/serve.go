package doctor

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/logbook"
	"github.com/lifeboat-k8s/lifeboat/internal/manifest"
)

// ExamineServe checks `lifeboat serve` with the caller's own rights in its cluster, and needs no AWS.
func ExamineServe(ctx context.Context, client *kube.Client, pods *appsv1.Deployment) Report {
	const (
		install = "install this release's chart, or apply its `lifeboat serve manifests`"
		logs    = "`kubectl logs --namespace " + manifest.Namespace + " deployment/" + manifest.ServeName + "`"
	)
	e := &exam{}
	switch about, err := e.about(Webhook, manifest.ServeName), client.TryWebhook(ctx); {
	case err == nil:
		about.ok(webhookAnswers)
	case !errors.Is(err, kube.ErrWebhookSilent):
		about.fail("a dry-run eviction failed: "+err.Error(),
			"check that you may evict pods in kube-public, and read "+logs)
	case pods.Status.ReadyReplicas == 0:
		about.fail(webhookIsSilent+"; none of its pods is Ready", "describe those pods, and read "+logs)
	default:
		about.fail(webhookIsSilent+"; its pods are Ready, so the API server does not call them, or cannot reach them",
			install+"; let the control plane reach the pods' port named webhook, or on an overlay network "+
				"set the chart's hostNetwork")
	}
	if book, err := logbook.Read(ctx, client); err != nil {
		e.about(Records, manifest.ServeName).add(Warning, "could not read its records: "+err.Error(), install)
	} else {
		e.about(Records, manifest.ServeName).ok(fmt.Sprintf("drains on record: %d", len(book.Drains)))
	}
	return Report{e.findings}
}
