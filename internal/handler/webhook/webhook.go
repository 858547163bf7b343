// Package webhook is the function behind the public URL. It lets in the API servers that have
// their cluster's token, and has package hold answer them.
package webhook

import (
	"context"
	"encoding/base64"
	"log/slog"
	"net/http"
	"strings"

	"github.com/aws/aws-lambda-go/events"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/metrics"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/secret"
	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/hold"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Handler is the webhook function. Nothing that a caller sent is logged before its token has been accepted.
type Handler struct {
	Config config.Config
	// Observe has it allow everything.
	Observe  bool
	Secret   *secret.Rotating
	Fleet    *fleet.Fleet
	Clusters *kube.Pool
	Jobs     queue.Sender[job.Job]
	Metrics  metrics.Recorder
	Log      *slog.Logger

	pauses pauses
}

// Handle answers a request for /CLUSTER/TOKEN. The API server takes any status but 200 as leave to evict.
func (h *Handler) Handle(
	ctx context.Context, request events.LambdaFunctionURLRequest,
) events.LambdaFunctionURLResponse {
	ctx, cancel := context.WithTimeout(ctx, hold.ReviewTimeout)
	defer cancel()
	body, err := []byte(request.Body), error(nil)
	if request.IsBase64Encoded {
		body, err = base64.StdEncoding.DecodeString(request.Body)
	}
	name, token, _ := strings.Cut(strings.TrimPrefix(request.RawPath, "/"), "/")
	switch {
	case len(body) > hold.MaxRequestBytes:
		return refuse(http.StatusRequestEntityTooLarge)
	case !h.Config.Cluster(name).Webhook || !h.accepts(ctx, name, token):
		return refuse(http.StatusForbidden)
	case err != nil:
		return refuse(http.StatusBadRequest)
	}
	answer, err := hold.Answer(ctx, body, h.reviewOf(name))
	if err != nil {
		h.Log.Warn("refused a request", "cluster", name, "error", err)
		return refuse(http.StatusBadRequest)
	}
	return events.LambdaFunctionURLResponse{
		StatusCode: http.StatusOK, Headers: map[string]string{"Content-Type": "application/json"}, Body: string(answer),
	}
}

func refuse(status int) events.LambdaFunctionURLResponse {
	return events.LambdaFunctionURLResponse{StatusCode: status, Body: http.StatusText(status)}
}

func (h *Handler) accepts(ctx context.Context, cluster, token string) bool {
	accepted, err := h.Secret.Any(ctx, func(secret []byte) bool { return hold.IsToken(token, secret, cluster) })
	if err != nil {
		h.Log.Warn("could not read the webhook's secret", "error", err)
		h.Metrics.Record(cluster, metrics.Values{topology.WebhookErrors: 1})
	}
	return accepted
}

func (h *Handler) reviewOf(cluster string) hold.Review {
	if h.Observe {
		return hold.Observe
	}
	return (&hold.Reviewer{
		Connect:      func(ctx context.Context) (*kube.Client, error) { return h.Clusters.Get(ctx, cluster) },
		SurgeTimeout: h.Config.SurgeTimeout,
		IsPaused:     func(ctx context.Context) bool { return fleet.PausesCluster(h.pausedGroups(ctx), cluster, h.Config) },
		Follow: func(ctx context.Context, j job.Job) error {
			j.Cluster, j.Fresh = cluster, true
			return h.Jobs.Send(ctx, []job.Job{j})[j.Subject()]
		},
		Count: func(metric topology.Metric) { h.Metrics.Record(cluster, metrics.Values{metric: 1}) },
		Log:   h.Log.With("cluster", cluster),
	}).Review
}
