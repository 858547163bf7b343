package drain

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/drain"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// capacity is the work beside the drains of an invocation: detaches, tags and forecasts.
// No drain waits for it, or fails with it.
type capacity struct {
	background parallel.Background

	mu sync.Mutex
	// moves are by cluster.
	moves map[string]*snapshot.Move
}

// recordNeeds follows a pass that succeeded.
func (t *task) recordNeeds(ctx context.Context, pass drain.Pass) {
	j := t.Job
	if j.Needs == nil {
		t.reportStart(ctx)
		move := snapshot.Move{Nodes: []string{j.Node}, Began: pass.Began}
		for _, pod := range pass.Pods {
			if (plan.Policy{}).NeedsRoom(pod.Pod) {
				move.Pods = append(move.Pods, pod.Pod)
			}
		}
		j.Needs = new(placement.Need(move.Pods...))
		// A forecast lists every node, and counts the rival pods of only a few.
		if !t.IsInCrowd() {
			t.forecast(ctx, j.Cluster, t.Client(), move)
		}
	}
	if t.hasTriedTags || j.Tagged {
		return
	}
	t.hasTriedTags = true
	id, policy, needs := j.Instance, t.Config.Cluster(j.Cluster).ReservationsOf(j.GroupName()), *j.Needs
	t.beside(ctx, func(ctx context.Context) {
		if err := t.tag(ctx, id, policy, needs); err != nil {
			t.log.Warn("could not tag the instance", "error", err)
		} else {
			t.hasTagged.Store(true)
		}
	})
}

func (in *invocation) beside(ctx context.Context, work func(context.Context)) {
	in.background.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, min(time.Until(in.ends), topology.ReviewInterval)+drain.Overrun)
		defer cancel()
		if err := parallel.Try(func() { work(ctx) }); err != nil {
			in.Log.Error("panicked", "error", err)
		}
	})
}

func (t *task) tag(ctx context.Context, id string, policy reserve.Policy, needs reserve.Room) error {
	instances, err := t.describe(ctx, id)
	instance, exists := instances[id]
	if !exists {
		return err
	}
	var tags []reserve.Entry
	// A second notice finds the node half empty.
	if !instance.HasNeeds() {
		tags = fleet.Needs(needs)
	}
	reservation, err := t.Fleet.Reservation(ctx, instance, policy, t.log)
	if err == nil {
		tags = append(tags, reservation.Entries()...)
	}
	return errors.Join(err, t.Fleet.Tag(ctx, instance, tags))
}

// forecast waits a moment for the batch's other nodes, so that the cluster is read once for them all.
func (in *invocation) forecast(ctx context.Context, name string, client *kube.Client, move snapshot.Move) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if waiting := in.moves[name]; waiting != nil {
		waiting.Nodes = append(waiting.Nodes, move.Nodes...)
		waiting.Pods = append(waiting.Pods, move.Pods...)
		if move.Began.Before(waiting.Began) {
			waiting.Began = move.Began
		}
		return
	}
	in.moves[name] = &move
	in.beside(ctx, func(ctx context.Context) {
		time.Sleep(snapshot.PassInterval)
		in.mu.Lock()
		delete(in.moves, name)
		in.mu.Unlock()
		in.compare(ctx, name, client, move)
	})
}

func (in *invocation) compare(ctx context.Context, name string, client *kube.Client, move snapshot.Move) {
	if len(move.Pods) == 0 {
		return
	}
	log := in.Log.With("cluster", name, "nodes", move.Nodes)
	forecast, err := snapshot.EstimateRoom(ctx, client, move)
	if err != nil {
		log.Warn("could not tell whether the pods will fit", "error", err)
		return
	}
	log = log.With("need", forecast.Need.String(), "free", forecast.Free.String(),
		"nodesRead", forecast.NodesRead, "remainingNodes", forecast.Nodes, "rivalPods", forecast.Rivals)
	if warning := forecast.Warning(); warning != "" {
		log.Warn("the pods will not fit", "reason", warning)
	} else {
		log.Info("the pods will fit")
	}
}
