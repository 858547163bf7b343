package launch

import (
	"context"
	"errors"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// A pass is one job during one invocation.
type pass struct {
	*Handler
	job job.Launch
	// instance is nil unless EC2 has just described it.
	instance *fleet.Instance
	log      *slog.Logger
}

// identify fails only for an instance that is known to be unmanaged.
func (p *pass) identify() error {
	if !p.job.Ours {
		var instance fleet.Instance
		if p.instance != nil {
			instance = *p.instance
		}
		instance.Group = p.job.Group
		name, unmanaged := instance.Cluster(p.Config)
		if unmanaged != nil && p.instance != nil {
			return unmanaged
		}
		p.job.Ours, p.job.Cluster = unmanaged == nil, name
	}
	p.log = p.log.With("cluster", p.job.Cluster)
	return nil
}

// run is safe to repeat, also at the same moment.
func (p *pass) run(ctx context.Context, search search) {
	if p.instance != nil {
		if err := p.tag(ctx); err != nil {
			p.log.Warn("could not tag the instance", "error", err)
		}
	}
	// A launch that waits for nothing does not wait for a slow cluster either.
	p.answer(ctx, nil)
	if !needsNode(p.job) {
		return
	}
	node, err := p.visit(ctx, search)
	if err != nil {
		p.log.Warn("could not look at the node", "node", p.job.Node, "error", err)
	}
	if p.judge(node) == ready {
		p.answer(ctx, node)
	}
}

func (p *pass) tag(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	cluster := p.Config.Cluster(p.job.Cluster)
	reservation, err := p.Fleet.Reservation(ctx, *p.instance, cluster.ReservationsOf(p.job.Group), p.log)
	if err != nil {
		return err
	}
	p.job.Reservation, p.job.Policy = &reservation, cluster.ReservationsFingerprint()
	tags := reservation.Entries()
	if p.instance.HasNeeds() {
		// These are from its last life, and would keep the next drain from writing its own.
		tags = append(tags, fleet.Needs(reserve.Room{})...)
	}
	err = p.Fleet.Tag(ctx, *p.instance, tags)
	p.job.Tagged = err == nil
	return err
}

func (p *pass) judge(node *corev1.Node) verdict {
	var wait time.Duration
	if p.Config.Cluster(p.job.Cluster).WaitForReady {
		wait = p.Config.ReadyTimeout
	}
	return judge(p.job, wait, node, time.Now())
}

// answer completes the lifecycle action if the launch may go on, and otherwise keeps it alive.
func (p *pass) answer(ctx context.Context, node *corev1.Node) {
	ctx, cancel := context.WithTimeout(ctx, awsTimeout)
	defer cancel()
	var err error
	switch verdict, now := p.judge(node), time.Now(); {
	case p.job.Hook == nil:
	case verdict != hold:
		if err = p.Fleet.Complete(ctx, p.job.Instance, *p.job.Hook); err == nil {
			p.job.Hook = nil
			level := slog.LevelInfo
			if verdict == outOfTime || verdict == ownerless {
				level = slog.LevelWarn
			}
			p.log.Log(ctx, level, "the launch goes on", "node", p.job.Node, "reason", verdict)
		}
	case p.job.Ours && p.job.Hook.HeartbeatDue(now):
		if err = p.Fleet.Heartbeat(ctx, p.job.Instance, *p.job.Hook); err == nil {
			p.job.Hook.LastHeartbeat = now
		}
	}
	if errors.Is(err, fleet.ErrActionOver) {
		p.log.Info("the lifecycle action is already over")
		p.job.Hook = nil
	} else if err != nil {
		p.log.Warn("could not answer the launch hook", "error", err)
	}
}
