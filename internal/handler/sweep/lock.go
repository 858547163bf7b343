package sweep

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/roll"
)

// lock keeps a wake that was delivered twice from giving one turn to two machines. EC2's tags have no conditional
// write, so the lock is on a node that both writers choose: the first that is still to be drained.
// Without one, what begins is broken already, and needs no lock.
func (r *writer) lock(ctx context.Context, p inventory) (isHeld bool, unlock func() error, _ error) {
	unlock = func() error { return nil }
	undrained := slices.DeleteFunc(r.ours(p.instances), func(i fleet.Instance) bool {
		return !i.Record.IsDue() || i.Record.IsDraining() || i.Ended || p.nodes[i.ID].Name == ""
	})
	if len(undrained) == 0 {
		return true, unlock, nil
	}
	first := slices.MinFunc(undrained, func(a, b fleet.Instance) int { return cmp.Compare(a.ID, b.ID) })
	node, err := r.client.NodeNamed(ctx, p.nodes[first.ID].Name, first.Host)
	if node == nil {
		return false, unlock, err
	}
	lock := mark.AdmissionLock{Holder: r.id}
	lock.Until, _ = ctx.Deadline()
	node, err = r.client.Mark(ctx, node, lock.Take(time.Now()))
	return lock.IsHeld(node), func() error {
		_, err := r.client.Mark(ctx, node, lock.Release)
		return err
	}, err
}

// leaveBeginnings is for a writer without the lock. A machine whose date has come waits for none.
func (r *writer) leaveBeginnings(plans []roll.Plan, p inventory) {
	for i, next := range plans {
		plans[i].Steps = slices.DeleteFunc(next.Steps, func(step roll.Step) bool {
			return p.begins(step) && !step.Record.Due.GoesRegardless(r.drainTimeout(next.Group), time.Now())
		})
	}
}
