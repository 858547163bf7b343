package sweep

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/fleet"
)

// An account is what AWS is asked once per sweep, for all clusters. It is all that an idle sweep asks.
type account struct {
	// groups are the configured ones, and those with lifeboat's tag.
	groups func() (map[string]fleet.Group, error)
	// recorded are the instances that have the tags of a replacement.
	recorded, terminated func() (map[string]fleet.Instance, error)
}

func (h *Handler) survey(ctx context.Context) *account {
	return &account{
		groups:     sync.OnceValues(func() (map[string]fleet.Group, error) { return h.readGroups(ctx) }),
		recorded:   sync.OnceValues(func() (map[string]fleet.Instance, error) { return h.readRecorded(ctx) }),
		terminated: sync.OnceValues(func() (map[string]fleet.Instance, error) { return h.Fleet.Terminated(ctx) }),
	}
}

// readGroups returns what it has even if one of its calls fails.
func (h *Handler) readGroups(ctx context.Context) (map[string]fleet.Group, error) {
	var names []string
	for _, c := range h.Config.Clusters {
		for _, group := range c.Groups {
			names = append(names, group.Name)
		}
	}
	listed, listedErr := h.Fleet.Groups(ctx, names)
	tagged, taggedErr := h.Fleet.TaggedGroups(ctx)
	groups := map[string]fleet.Group{}
	maps.Copy(groups, listed)
	maps.Copy(groups, tagged)
	return groups, errors.Join(listedErr, taggedErr)
}

// readRecorded leaves out, and reports, the instances that no group of lifeboat's could replace.
func (h *Handler) readRecorded(ctx context.Context) (map[string]fleet.Instance, error) {
	recorded, err := h.Fleet.Recorded(ctx)
	for id, instance := range recorded {
		_, reason := instance.Cluster(h.Config)
		if reason == nil && instance.Group == "" {
			reason = errors.New("it is in no Auto Scaling group")
		}
		if reason != nil {
			h.Log.Warn("held up", "instance", id, "group", instance.Group, "reason", "it has the tags of a replacement, but "+reason.Error())
			delete(recorded, id)
		}
	}
	return recorded, err
}
