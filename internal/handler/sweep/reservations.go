package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
)

// EC2 throttles by account, so a first sweep over a large fleet must leave calls for everyone else.
const (
	nodesPerSweep = 100
	nodesAtOnce   = 4
)

// recordReservations fills in the nodes that predate lifeboat, its settings, or that had no launch hook.
func (r *round) recordReservations(ctx context.Context) error {
	client, err := r.connect(ctx)
	if err != nil {
		return err
	}
	names := map[string][]string{}
	unrecorded := kube.NotRecorded(r.cluster.ReservationsFingerprint())
	err = r.eachNode(ctx, client, unrecorded, func(node *corev1.Node, id string) {
		names[id] = append(names[id], node.Name)
	})
	if err != nil {
		return err
	}
	instances, err := r.Fleet.Instances(ctx, slices.Collect(maps.Keys(names)))
	if err != nil {
		return err
	}
	due := slices.DeleteFunc(r.ours(instances), func(instance fleet.Instance) bool {
		return instance.Stopped || instance.Inherits
	})
	// In any fixed order, instances that cannot be tagged could keep the rest waiting for ever.
	rand.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
	due = due[:min(len(due), nodesPerSweep)]

	var failed atomic.Int32
	parallel.Each(due, nodesAtOnce, func(instance fleet.Instance) {
		if err := r.record(ctx, client, instance, names[instance.ID]); err != nil {
			r.log.Warn("could not record the reservation", "instance", instance.ID, "error", err)
			failed.Add(1)
		}
	})
	if failed.Load() > 0 {
		return fmt.Errorf("could not record %d of %d reservations", failed.Load(), len(due))
	}
	return nil
}

// record annotates the nodes even if the instance cannot be tagged.
func (r *round) record(ctx context.Context, client *kube.Client, instance fleet.Instance, nodes []string) error {
	log := r.log.With("instance", instance.ID)
	reservation, err := r.Fleet.Reservation(ctx, instance, r.cluster.ReservationsOf(instance.Group), log)
	if err != nil {
		return err
	}
	tagErr := r.Fleet.Tag(ctx, instance, reservation.Entries())
	for _, name := range nodes {
		node, err := client.NodeNamed(ctx, name, instance.Host)
		if node != nil {
			_, err = client.Mark(ctx, node, kube.Record(reservation, r.cluster.ReservationsFingerprint(), tagErr == nil))
		}
		if err != nil {
			return errors.Join(tagErr, err)
		}
	}
	if tagErr == nil {
		log.Info("recorded the reservation", "node", nodes[0], "profile", reservation.Profile,
			"cpu", reservation.CPU.String(), "memory", reservation.Memory.String())
	}
	return tagErr
}
