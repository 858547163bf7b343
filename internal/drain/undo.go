package drain

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

const (
	// stopWait is for pods whose surge was finished. Most stop by then.
	stopWait = 5 * time.Second
	// undoAtMost leaves time to stop the pods that have used up their patience.
	undoAtMost = plan.UndoPatience + 2*stopWait
)

// ErrStillReleased is Undo's error if it has seen every pod.
var ErrStillReleased = errors.New("a released pod can be neither given back nor evicted")

// ErrLingering is Undo's error while load balancers are letting go of a replaced pod. A later call finishes its move.
var ErrLingering = errors.New("a replaced pod waits until load balancers have let go of it")

// Undo gives each released pod back, or finishes its surge, whichever causes no dip. It returns its passes.
func (d *Drain) Undo(ctx context.Context) (passes []Pass, _ error) {
	ctx, cancel := context.WithTimeout(ctx, undoAtMost)
	defer cancel()
	d.calledOff = d.now()
	var last Pass
	for pass := range d.Passes(ctx) {
		if ctx.Err() == nil {
			last, passes = pass, append(passes, pass)
		}
	}
	isSurging := func(pod Status) bool { return pod.Released && pod.StopsBy.IsZero() && plan.IsSurging(pod.Pod) }
	isLingering := func(pod Status) bool {
		hasBegun := pod.Verb == plan.Withdraw || pod.Verb == plan.Exclude && !mark.ExcludedAt(d.Node).IsZero()
		return isSurging(pod) && pod.Failure == "" && (pod.Lingers() || hasBegun)
	}
	switch {
	case last.Err != nil:
		return passes, last.Err
	case slices.ContainsFunc(last.Pods, isLingering):
		return passes, ErrLingering
	case slices.ContainsFunc(last.Pods, isSurging):
		return passes, ErrStillReleased
	case last.Outcome == "":
		return passes, errors.New("its pods could not all be looked at, so some may still be released")
	}
	return passes, nil
}

// awaitUndo goes by fresh lists, which show every release that has been made.
func (d *Drain) awaitUndo(ctx context.Context, pass *Pass) bool {
	if !d.superseded {
		d.moveListedPods(ctx, pass)
	}
	return pass.Err == nil && !slices.ContainsFunc(pass.Pods, func(pod Status) bool {
		return pod.Serves() || pod.Released && pod.KeepsNodeBusy() && pass.Began.Sub(d.calledOff) < stopWait
	})
}

// End makes the last mark of a drain whose machine stays.
func (d *Drain) End(ctx context.Context, change mark.Mark) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*patchTimeout)
	defer cancel()
	if d.cache, err = d.batch.Cache(ctx); err != nil {
		return err
	}
	// The copy at hand can be old, and a mark that seems needless on it would not be written.
	_ = d.readNode(ctx)
	d.Node, err = d.Client().EndDrain(ctx, d.Node, func(node *corev1.Node) {
		for _, own := range d.Job.Entries {
			mark.Cancel(own)(node)
		}
		change(node)
	})
	return err
}
