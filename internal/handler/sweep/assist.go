package sweep

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/job"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// assist records a hold, as the webhook would, for each pod whose budget stalls another drainer.
func (r *round) assist(ctx context.Context) error {
	if !r.cluster.Assist {
		return nil
	}
	isTainted := func(node *corev1.Node, _ string) bool { return mark.HasOtherDrainer(node) && mark.IsFree(node) }
	client, tainted, err := r.machines(ctx, kube.AllNodes, isTainted)
	if err != nil {
		return err
	}
	groups, err := r.groups()
	if err != nil {
		return err
	}
	tainted = slices.DeleteFunc(tainted, func(m machine) bool { return groups[m.Group].Paused })
	ctx, cancel := context.WithCancel(ctx)
	cache := snapshot.Once(ctx, client)
	defer func() { cancel(); cache.Wait() }()
	// With all their pods known, each namespace is read once.
	parallel.Each(tainted, itemsAtOnce, func(m machine) { _, _ = cache.Pods(ctx, m.node.Name) })
	return each(tainted, func(m machine) error { return r.holdStalling(ctx, cache, m) })
}

func (r *round) holdStalling(ctx context.Context, cache *snapshot.Cache, m machine) error {
	now, order := time.Now(), plan.Order{Policy: plan.Policy{SurgeTimeout: r.Config.SurgeTimeout}, Node: m.node.Name}
	steps, err := drain.Outline(ctx, cache, []plan.Order{order}, now)
	steps = slices.DeleteFunc(steps, func(s plan.Step) bool { return !s.StallsOtherDrainer() })
	if len(steps) == 0 {
		return err
	}
	// The label comes first, so that no crash leaves a hold that nothing finds.
	if _, err := cache.Client.Mark(ctx, m.node, mark.Hold(now)); err != nil {
		return err
	}
	hold := plan.Hold{Began: now, Ends: now.Add(r.Config.SurgeTimeout)}
	err = each(steps, func(s plan.Step) error {
		return cache.Client.Hold(ctx, s.Pod, m.node, hold)
	})
	j := job.NewHeld(r.cluster.Name, m.node.Name, now)
	// Its record begins where lifeboat steps in.
	j.Group, j.SawStart = m.Group, true
	return errors.Join(err, r.queue(ctx, []job.Job{j}))
}
