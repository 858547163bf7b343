package webhook

import (
	"context"
	"sync"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// pauseTimeout leaves most of a review to the cluster.
	pauseTimeout = time.Second
	// afterThrottling leaves Auto Scaling's rate limit to the heartbeats of lifecycle hooks.
	afterThrottling = time.Minute
)

// pauses are what this container last heard of the paused groups.
type pauses struct {
	mu      sync.Mutex
	groups  map[string]fleet.Group
	askedAt time.Time
	lasts   time.Duration
}

// pausedGroups keeps what it last knew if there is no answer, as a drain does.
func (h *Handler) pausedGroups(ctx context.Context) map[string]fleet.Group {
	p := &h.pauses
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.askedAt) < p.lasts {
		return p.groups
	}
	ctx, cancel := context.WithTimeout(ctx, pauseTimeout)
	defer cancel()
	groups, err := h.Fleet.PausedGroupsOnce(ctx)
	// Round drops the monotonic reading, which may stand still while Lambda has the process frozen.
	p.askedAt, p.lasts = time.Now().Round(0), topology.ReviewInterval
	if err == nil {
		p.groups = groups
		return groups
	}
	h.Log.Warn("could not look for paused groups", "error", err)
	if fleet.IsThrottled(err) {
		p.lasts = afterThrottling
	}
	return p.groups
}
