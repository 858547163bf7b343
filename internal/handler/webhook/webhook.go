// Package webhook is the function behind the public URL. It lets in the API servers that have
// their cluster's token, and has package hold answer them.
package webhook

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/aws/aws-lambda-go/events"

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
	SignIn   kube.SignIn
	Clusters *kube.Pool
	Jobs     queue.Sender[job.Job]
	Metrics  metrics.Recorder
	Log      *slog.Logger

	// reviewers has a *hold.Reviewer for each cluster.
	reviewers sync.Map
}

// Handle answers a request for a hold.Path. The API server takes any status but 200 as leave to evict.
func (h *Handler) Handle(
	ctx context.Context, request events.LambdaFunctionURLRequest,
) events.LambdaFunctionURLResponse {
	ctx, cancel := context.WithTimeout(ctx, hold.ReviewTimeout)
	defer cancel()
	body, err := []byte(request.Body), error(nil)
	if request.IsBase64Encoded {
		body, err = base64.StdEncoding.DecodeString(request.Body)
	}
	if len(body) > hold.MaxRequestBytes {
		return refuse(http.StatusRequestEntityTooLarge)
	}
	path := hold.Path(strings.TrimPrefix(request.RawPath, "/"))
	review := h.reviewFor(ctx, path)
	if review == nil {
		return refuse(http.StatusForbidden)
	} else if err != nil {
		return refuse(http.StatusBadRequest)
	}
	answer, err := hold.Answer(ctx, body, review)
	if err != nil {
		h.Log.Warn("refused a request", "cluster", path.Cluster(), "error", err)
		return refuse(http.StatusBadRequest)
	}
	return events.LambdaFunctionURLResponse{
		StatusCode: http.StatusOK, Headers: map[string]string{"Content-Type": "application/json"}, Body: string(answer),
	}
}

func refuse(status int) events.LambdaFunctionURLResponse {
	return events.LambdaFunctionURLResponse{StatusCode: status, Body: http.StatusText(status)}
}

// reviewFor is nil for a caller that has no token. One whose token cannot be checked is only told to try again.
func (h *Handler) reviewFor(ctx context.Context, path hold.Path) hold.Review {
	cluster := path.Cluster()
	if !h.Config.Cluster(cluster).Webhook {
		return nil
	}
	isSigned, err := h.Secret.Any(ctx, path.IsSignedWith)
	if err != nil {
		h.Log.Warn("could not read the webhook's secret", "error", err)
		h.Metrics.Record(cluster, metrics.Values{topology.WebhookErrors: 1})
	}
	if !isSigned && err != nil && !h.Observe {
		return hold.Undecided(errors.New("its secret cannot be read"))
	} else if !isSigned {
		return nil
	}
	if address, isGiven := path.Address(); isGiven && h.Config.Cluster(cluster).KubeconfigSecret == "" {
		h.Clusters.Start(cluster, h.SignIn(cluster, address))
	}
	reviewer, _ := h.reviewers.LoadOrStore(cluster, &hold.Reviewer{
		Connect:      func(ctx context.Context) (*kube.Client, error) { return h.Clusters.Get(ctx, cluster) },
		SurgeTimeout: h.Config.SurgeTimeout, Observe: h.Observe, HasSweep: true,
		Follow: func(ctx context.Context, j job.Job) error {
			j.Cluster, j.Fresh = cluster, true
			return h.Jobs.Send(ctx, []job.Job{j})[j.Subject()]
		},
		Count: func(metric topology.Metric) { h.Metrics.Record(cluster, metrics.Values{metric: 1}) },
		Log:   h.Log.With("cluster", cluster),
	})
	return reviewer.(*hold.Reviewer).Review
}
