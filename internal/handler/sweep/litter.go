package sweep

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

// clearUp settles the pods of marked nodes that no drain works on any more, and takes the marks off.
// It reads the nodes before AWS, so that whatever caused a mark shows in AWS's answer.
func (r *round) clearUp(ctx context.Context) error {
	client, marked, err := r.machines(ctx, evacuate.MarkedNodes, func(node *corev1.Node) bool { return r.leftover(node, time.Now()).mark != nil })
	if err != nil {
		return err
	}
	instances := map[string]fleet.Instance{}
	for _, m := range marked {
		instances[m.ID] = m.Instance
	}
	groups, err := r.Fleet.GroupsOf(ctx, instances, r.Config)
	if err != nil {
		return err
	}
	evacuator := evacuate.New(client)
	return each(marked, func(m machine) error {
		found := r.leftover(m.node, time.Now())
		if found.mark == nil || evacuate.IsMarkedByFunctions(m.node) && isLeaving(m.Instance, groups[m.Group].Members[m.ID].State) {
			return nil
		}
		log := r.log.With("instance", m.ID, "node", m.node.Name)
		paused := groups[m.Group].Paused
		mark, settleErr := found.mark, evacuator.Settle(ctx, m.node.Name, paused, log)
		if settleErr != nil {
			mark = evacuate.KeepFindable(mark, time.Now())
		}
		_, err := evacuate.Apply(ctx, client, m.node, func(node *corev1.Node) {
			// Another drain may have taken the node meanwhile.
			if r.leftover(node, time.Now()).reason == found.reason {
				mark(node)
			}
		})
		if paused && settleErr != nil {
			// The eviction that is left has to wait, which is no failure.
			return err
		}
		if err = errors.Join(settleErr, err); err == nil {
			log.Info("cleared up", "reason", found.reason)
			evacuator.Announce(ctx, evacuate.Order{Cordoned: time.Now(), Log: log}, m.node, evacuate.DrainUndone, "Its pods are settled, since "+found.reason)
		}
		return err
	})
}

// litter is a node's marks that may be of no more use, and the mark that ends them.
type litter struct {
	mark   evacuate.Mark
	reason string
}

// leftover goes by the node alone. It is zero for one whose drain is surely under way.
func (r *round) leftover(node *corev1.Node, now time.Time) litter {
	switch {
	case evacuate.IsAssisted(node) && (!r.cluster.Assist || !evacuate.HasOtherDrainer(node)):
		return litter{evacuate.KeepCordonOnly, "no other drainer is being assisted with it any more"}
	case evacuate.IsAbandoned(node, now):
		return litter{evacuate.KeepCordonOnly, "its drain has ended without tidying up"}
	case evacuate.IsMarkedByFunctions(node) && !evacuate.IsHeld(node, now):
		return litter{evacuate.Reopen, "its instance is not leaving after all"}
	}
	return litter{}
}

// isLeaving errs towards yes, since a group does not list an instance that is bound for its warm pool.
func isLeaving(instance fleet.Instance, state roll.State) bool {
	onItsOwn := state == roll.Outside && (instance.Group == "" || instance.Record.DetachedFrom != "")
	return !state.Stays() && !onItsOwn || instance.Stopped || instance.Ended || instance.Record.IsDraining()
}
