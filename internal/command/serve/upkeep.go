package serve

import (
	"context"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// upkeepInterval is how soon a replica hears of a new certificate, or of the nodes that another was following.
	upkeepInterval = 5 * time.Second
	// choreTimeout outlasts a webhook that does not answer.
	choreTimeout = 2 * topology.WebhookTimeout
	// checkInterval is how long a path that has worked is not tried again.
	checkInterval = 30 * time.Second
)

// A chore is done again and again. None waits for another.
type chore struct {
	name string
	do   func(context.Context) error
}

func (s *Server) chores() []chore {
	chores := []chore{{"register", s.register}, {"reach itself through the API server", s.checkPath}}
	if s.Observe {
		return chores
	}
	return append(chores, chore{"look for held pods", s.findHolding}, chore{"keep or send its records", s.keepBook})
}

func (s *Server) do(ctx context.Context, c chore) {
	limited, cancel := context.WithTimeout(ctx, choreTimeout)
	defer cancel()
	if err := c.do(limited); err != nil && ctx.Err() == nil {
		s.Log.Warn("could not "+c.name, "error", err)
	}
}

// checkPath is no part of readiness, since the API server reaches only pods that are Ready.
func (s *Server) checkPath(ctx context.Context) error {
	if s.keyPairs.Load() == nil || time.Since(s.reached) < checkInterval {
		return nil
	}
	if err := s.Client.TryWebhook(ctx); err != nil {
		s.meters.reachable.Set(0)
		return err
	}
	s.reached = time.Now()
	s.meters.reachable.Set(1)
	return nil
}
