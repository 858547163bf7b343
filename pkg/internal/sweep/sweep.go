// Package sweep runs every minute, and does what no event has asked for.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/config"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/cluster"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/fleet"
)

// margin leaves time to say what hung, before Lambda ends the function.
const margin = 5 * time.Second

// Handler is the sweep function.
type Handler struct {
	Config   config.Config
	Fleet    *fleet.Fleet
	Clusters *cluster.Pool
	Log      *slog.Logger
}

// Handle sweeps all clusters side by side. What it does not finish, the next sweep finds again.
func (h *Handler) Handle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, topology.Sweep().Timeout-margin)
	defer cancel()
	problems := make([]error, len(h.Config.Clusters))
	var wg sync.WaitGroup
	for i, c := range h.Config.Clusters {
		wg.Go(func() {
			client, err := h.Clusters.Get(ctx, c.Name)
			if err == nil {
				err = h.recordReservations(ctx, c, client)
			}
			if err != nil {
				h.Log.Warn("could not sweep", "cluster", c.Name, "error", err)
				problems[i] = fmt.Errorf("cluster %s: %w", c.Name, err)
			}
		})
	}
	wg.Wait()
	return errors.Join(problems...)
}
