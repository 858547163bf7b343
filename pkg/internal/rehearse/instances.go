package rehearse

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/fleet"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/job"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/notice"
	"github.com/lifeboat-k8s/lifeboat/pkg/internal/queue"
)

// judge logs what would become of each instance, and returns those that would be drained now, by cluster.
// It goes on past a notice's age or origin, so that a saved event can be tried again.
func (h *Handler) judge(ctx context.Context, cues []cue, failures *queue.Failures) map[string][]string {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	var ids []string
	for _, c := range cues {
		ids = append(ids, c.Instance)
	}
	instances, instancesErr := h.Fleet.Instances(ctx, ids)
	groups, groupsErr := h.Fleet.GroupsOf(ctx, instances, h.Config)
	leaving := map[string][]string{}
	for _, c := range cues {
		instance := instances[c.Instance]
		instance.ID, instance.Group = c.Instance, cmp.Or(c.Action.Group, instance.Group)
		name, stranger := instance.Cluster(h.Config)
		log := h.Log.With("kind", c.Kind, "cluster", name, "instance", c.Instance, "group", instance.Group)
		if doubt := c.Doubt(h.Here, job.GlobalTimeout(h.Config.HeartbeatTimeout), time.Now()); doubt != nil {
			log.Warn("would ignore the notice, but its plan follows", "reason", doubt.Error())
		}
		switch err := errors.Join(instancesErr, groupsErr); {
		case err != nil:
			failures.Add(c.messageID, "could not tell whose the instance is", err)
		case stranger != nil:
			h.drop(c, stranger.Error())
		case c.Kind == notice.Launch:
			h.tellLaunch(ctx, instance, name, log)
		case c.Kind == notice.Maintenance, c.Kind == notice.Rebalance:
			if unheeded := instance.WhyNotDue(groups[instance.Group], h.Config, c.Kind == notice.Rebalance); unheeded != nil {
				h.drop(c, unheeded.Error())
			} else {
				log.Info("would replace the instance", "reason", c.Reason)
			}
		default:
			h.tellDeparture(c, instance, groups[instance.Group], log)
			if !slices.Contains(leaving[name], c.Instance) {
				leaving[name] = append(leaving[name], c.Instance)
			}
		}
	}
	return leaving
}

func (h *Handler) tellDeparture(c cue, instance fleet.Instance, group fleet.Group, log *slog.Logger) {
	deadline := cmp.Or(c.Deadline, job.HookDeadline(c.Time, h.Config.DrainTimeout, h.Config.HeartbeatTimeout))
	log.Info("would drain", "hook", c.Action.Hook, "deadline", deadline, "paused", group.Paused)
	if c.Kind != notice.Spot {
		return
	}
	if reason := instance.WhyNotDetach(group, h.Config); reason != "" {
		log.Info("would not detach", "reason", reason)
	} else {
		log.Info("would detach", "reason", "it is being reclaimed")
	}
}

func (h *Handler) tellLaunch(ctx context.Context, instance fleet.Instance, cluster string, log *slog.Logger) {
	if reservation, err := h.Fleet.Reservation(ctx, instance, h.Config.Cluster(cluster).Reservations, log); err != nil {
		log.Warn("could not work out the reservation", "error", err)
	} else {
		log.Info("would record the reservation", "profile", reservation.Profile, "cpu", reservation.CPU.String(), "memory", reservation.Memory.String())
	}
}
