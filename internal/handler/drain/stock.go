package drain

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sourcegraph/conc/panics"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
	"github.com/lifeboat-k8s/lifeboat/internal/room"
)

// stock is the work beside the drains of a slice: detaches, tags and forecasts. No drain waits for it, or fails with it.
type stock struct {
	work sync.WaitGroup

	mu     sync.Mutex
	moves  map[string]*room.Move
	tagged map[string]bool
}

// takeStock follows a pass that succeeded.
func (d *drain) takeStock(ctx context.Context, client *kube.Client, seen sighting) {
	if d.job.Needs == nil {
		move := room.Move{Nodes: []string{d.job.Node}, Began: seen.at}
		for _, pod := range seen.pods {
			if (evacuate.Policy{}).NeedsRoom(pod.Object) {
				move.Pods = append(move.Pods, pod.Object)
			}
		}
		d.job.Needs = new(room.Need(move.Pods))
		d.forecast(ctx, d.job.Cluster, client, move)
	}
	if d.job.Tagged || d.tagging {
		return
	}
	d.tagging = true
	id, policy, needs := d.job.Instance, d.Config.Cluster(d.job.Cluster).Reservations, *d.job.Needs
	d.beside(ctx, func(ctx context.Context) {
		err := d.tag(ctx, id, policy, needs)
		if err != nil {
			d.log.Warn("could not tag the instance", "error", err)
		}
		d.stock.mu.Lock()
		defer d.stock.mu.Unlock()
		d.stock.tagged[id] = err == nil
	})
}

func (s *slice) beside(ctx context.Context, work func(context.Context)) {
	s.stock.work.Go(func() {
		ctx, cancel := context.WithDeadline(ctx, s.ends.Add(passOverrun))
		defer cancel()
		if recovered := panics.Try(func() { work(ctx) }); recovered != nil {
			s.Log.Error("panicked", "error", recovered.AsError())
		}
	})
}

func (d *drain) tag(ctx context.Context, id string, policy reserve.Policy, needs reserve.Room) error {
	instances, err := d.describe(ctx, id)
	instance, exists := instances[id]
	if !exists {
		return err
	}
	var tags []reserve.Entry
	// A second notice finds the node half empty.
	if !instance.HasNeeds() {
		tags = fleet.Needs(needs)
	}
	reservation, err := d.Fleet.Reservation(ctx, instance, policy, d.log)
	if err == nil {
		tags = append(tags, reservation.Entries()...)
	}
	return errors.Join(err, d.Fleet.Tag(ctx, instance, tags))
}

// forecast waits a moment for the batch's other nodes, so that the cluster is read once for them all.
func (s *slice) forecast(ctx context.Context, name string, client *kube.Client, move room.Move) {
	s.stock.mu.Lock()
	defer s.stock.mu.Unlock()
	if waiting := s.stock.moves[name]; waiting != nil {
		waiting.Nodes, waiting.Pods = append(waiting.Nodes, move.Nodes...), append(waiting.Pods, move.Pods...)
		if move.Began.Before(waiting.Began) {
			waiting.Began = move.Began
		}
		return
	}
	s.stock.moves[name] = &move
	s.beside(ctx, func(ctx context.Context) {
		time.Sleep(evacuate.PassInterval)
		s.stock.mu.Lock()
		delete(s.stock.moves, name)
		s.stock.mu.Unlock()
		s.compare(ctx, name, client, move)
	})
}

func (s *slice) compare(ctx context.Context, name string, client *kube.Client, move room.Move) {
	if len(move.Pods) == 0 {
		return
	}
	log := s.Log.With("cluster", name, "nodes", move.Nodes)
	forecast, err := room.Compare(ctx, client, move)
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
