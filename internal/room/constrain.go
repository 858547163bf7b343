package room

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// MoveOf has the pods that the forecast drains of those nodes make a controller start again.
func MoveOf(forecast plan.Forecast, nodes []string, began time.Time) Move {
	move := Move{Nodes: nodes, Began: began}
	for _, planned := range forecast.Pods {
		if planned.NeedsRoom() {
			move.Pods = append(move.Pods, planned.Pod)
		}
	}
	return move
}

// Constrain holds the forecast of drains that have yet to begin against the cluster's room, and against
// its quotas if they may be read. With an error, it returns the forecast as it was.
func Constrain(
	ctx context.Context, client *kube.Client, forecast plan.Forecast, nodes []string,
) (plan.Forecast, Forecast, error) {
	// No replacement is being started, so even the youngest pod counts.
	fit, err := Compare(ctx, client, MoveOf(forecast, nodes, time.Now().Add(time.Hour)))
	if err != nil {
		return forecast, fit, err
	}
	capacity := plan.Capacity{NoRoom: sets.New(fit.Unplaced...)}
	switch quotas, err := client.Core.ResourceQuotas(metav1.NamespaceAll).List(ctx, metav1.ListOptions{}); {
	case err == nil:
		capacity.Quotas = quotas.Items
	case !apierrors.IsForbidden(err):
		return forecast, fit, fmt.Errorf("listing ResourceQuotas: %w", err)
	}
	return forecast.Given(capacity), fit, nil
}
