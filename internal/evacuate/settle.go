package evacuate

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"
)

const (
	// A write that was cut off may still land, so one clean look right away proves nothing.
	settleAtLeast = time.Second
	// stopWait is for pods whose move was finished. Most stop by then.
	stopWait = 5 * time.Second
	// SettleAtMost is how long settling a node may take.
	SettleAtMost = UndoPatience + 10*time.Second
)

// Settling moves no pod that was not released, so nothing needs an operator's consent.
func Settling() Policy { return Policy{Force: true, DeleteEmptyDirData: true} }

// IsSettled judges a pass that began the given time after its drain was called off.
func IsSettled(elapsed time.Duration, pods []Status) bool {
	return elapsed >= settleAtLeast && !slices.ContainsFunc(pods, func(pod Status) bool {
		return pod.Serves() || pod.Released && pod.Holds() && elapsed < stopWait
	})
}

// Settle gives each of a node's released pods back, or finishes its move, whichever causes no dip.
func (e *Evacuator) Settle(ctx context.Context, node string, paused bool, log *slog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, SettleAtMost)
	defer cancel()
	now := time.Now()
	order := NewOrder(Settling(), node, now, log)
	order.CalledOff, order.Paused = now, paused
	pods, err := e.Repeat(ctx, order, func(began time.Time, pods []Status) bool { return IsSettled(began.Sub(now), pods) })
	if err == nil && slices.ContainsFunc(pods, func(pod Status) bool { return pod.Released && pod.StopsBy.IsZero() && isActive(pod.Object) }) {
		return errors.New("a released pod can be neither given back nor evicted")
	}
	return err
}

// Repeat makes passes until one is the last, or fails.
func (e *Evacuator) Repeat(ctx context.Context, order Order, isLast func(began time.Time, pods []Status) bool) ([]Status, error) {
	for {
		began := time.Now()
		pods, err := e.Pass(ctx, order)
		if err != nil || isLast(began, pods) {
			return pods, err
		}
		if !e.Rest(ctx, order.Node, PassInterval) {
			return pods, ctx.Err()
		}
	}
}
