package observe

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/notice"
	"github.com/lifeboat-k8s/lifeboat/internal/aws/queue"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// judge logs what would become of each instance, and returns those that would be drained now, by cluster.
// It goes on past a notice's age or origin, so that a saved event can be tried again.
func (h *Handler) judge(ctx context.Context, received []message, failures *queue.Failures) map[string]departures {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	var ids []string
	for _, m := range received {
		ids = append(ids, m.Instance)
	}
	instances, instancesErr := h.Fleet.Instances(ctx, ids)
	groups, groupsErr := h.Fleet.GroupsOf(ctx, instances, h.Config)
	leaving := map[string]departures{}
	for _, m := range received {
		instance := instances[m.Instance]
		instance.ID = m.Instance
		instance.Group = cmp.Or(m.Action.Group, instance.Group)
		name, unmanaged := instance.In(groups[instance.Group]).Cluster(h.Config)
		log := h.Log.With("kind", m.Kind, "cluster", name, "instance", m.Instance, "group", instance.Group)
		doubt := m.Doubt(h.Here, job.GlobalTimeout(h.Config.HeartbeatTimeout), time.Now())
		if doubt != nil {
			log.Warn("would ignore the notice, but its plan follows", "reason", doubt.Error())
		}
		switch err := errors.Join(instancesErr, groupsErr); {
		case err != nil:
			failures.Add(m.messageID, "could not tell whose the instance is", err)
		case unmanaged != nil:
			h.drop(m, unmanaged.Error())
		case m.Kind == notice.Launch:
			h.tellLaunch(ctx, instance, name, log)
		case m.Kind == notice.MaintenanceClosed:
			log.Info("would drop a replacement for that maintenance", "reason", m.Reason)
		case m.Kind == notice.Maintenance, m.Kind == notice.Rebalance:
			if unheeded := instance.WhyNotHeed(m.Kind, groups[instance.Group], h.Config); unheeded != nil {
				h.drop(m, unheeded.Error())
			} else {
				log.Info("would replace the instance", "reason", m.Reason)
			}
		default:
			given := h.noticeOf(m, name, instance.Group)
			h.tellDeparture(m, given.Deadline, instance, groups[instance.Group], log)
			if doubt != nil {
				// A saved event is planned for as if it had just been sent.
				given = terms.Notice{At: time.Now(), Deadline: time.Now().Add(given.Deadline.Sub(given.At))}
			}
			if leaving[name] == nil {
				leaving[name] = departures{}
			}
			order := leaving[name][m.Instance]
			order.host = instance.Host
			entry := terms.Entry{Cause: terms.Terminate, Notice: given}
			if m.Kind == notice.Spot {
				entry.Cause = terms.Spot
			}
			order.SurgeTimeout, order.Terms = h.Config.SurgeTimeout, terms.Of(time.Now(), order.Entries.With(entry)...)
			order.Paused, order.Dead = groups[instance.Group].Paused, instance.Stopped
			leaving[name][m.Instance] = order
		}
	}
	return leaving
}

// departures are the orders that one cluster's instances would get, by their IDs. They name no node yet.
type departures map[string]departure

type departure struct {
	plan.Order
	host topology.Host
}

func (h *Handler) noticeOf(m message, cluster, group string) terms.Notice {
	if !m.Deadline.IsZero() {
		return terms.Notice{At: m.Time, Deadline: m.Deadline}
	}
	return terms.HookNotice(m.Time, h.Config.DrainTimeoutOf(cluster, group),
		job.GlobalTimeout(h.Config.HeartbeatTimeout))
}

func (h *Handler) tellDeparture(
	m message, deadline time.Time, instance fleet.Instance, group fleet.Group, log *slog.Logger,
) {
	log.Info("would drain", "hook", m.Action.Hook, "deadline", deadline, "paused", group.Paused)
	if m.Kind != notice.Spot {
		return
	}
	if reason := instance.WhyNotDetach(group, h.Config); reason != "" {
		log.Info("would not detach", "reason", reason)
	} else {
		log.Info("would detach", "reason", "it is being reclaimed")
	}
}

func (h *Handler) tellLaunch(ctx context.Context, instance fleet.Instance, cluster string, log *slog.Logger) {
	policy := h.Config.Cluster(cluster).ReservationsOf(instance.Group)
	if reservation, err := h.Fleet.Reservation(ctx, instance, policy, log); err != nil {
		log.Warn("could not work out the reservation", "error", err)
	} else {
		log.Info("would record the reservation", "profile", reservation.Profile,
			"cpu", reservation.CPU.String(), "memory", reservation.Memory.String())
	}
}
