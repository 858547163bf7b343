package drain

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/snapshot"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// burstPerNode is about how long a busy API server takes over the evictions of one node.
const burstPerNode = 100 * time.Millisecond

// awaitBurst lets the webhook finish with the evictions that came together, before surges add to the API server's
// load. A surge can wait, but an eviction that gets no answer in time goes ahead.
func (d *Drain) awaitBurst(ctx context.Context, _ *Pass) bool {
	for {
		length := min(topology.WebhookTimeout, burstPerNode*time.Duration(d.cache.HoldingNodes(ctx)))
		if d.now().Sub(d.Job.Began).Abs() >= length {
			return true
		}
		if !Pause(ctx, d.batch.clock, burstPerNode) {
			return false
		}
	}
}

// followNode reads another drainer's node whenever it has changed, since that drainer may reopen it.
func (d *Drain) followNode(ctx context.Context, pass *Pass) bool {
	ctx, cancel := d.reaching(ctx)
	defer cancel()
	if d.Node == nil || !d.cache.Shows(ctx, d.Node) {
		node, err := d.Client().Node(ctx, d.Job.Node)
		if pass.NoNode = apierrors.IsNotFound(err); err != nil {
			if !pass.NoNode {
				pass.Err = err
			}
			return false
		}
		d.Node = node
	}
	if pass.Overruled = !mark.IsFree(d.Node); !pass.Overruled && !mark.IsHolding(d.Node) {
		pass.Err = d.keepHolding(ctx)
	}
	return !pass.Overruled && pass.Err == nil
}

// keepHolding puts back the label that a second drain took off, just as a new hold began.
func (d *Drain) keepHolding(ctx context.Context) error {
	pods, err := d.Client().PodsOn(ctx, d.Job.Node)
	if err != nil || !slices.ContainsFunc(pods, d.Policy.Moves) {
		return err
	}
	return d.mark(ctx, mark.Hold(d.now()))
}

// EndHolding makes the last mark on a node that has no held pod left. It reports whether that still holds afterwards.
func (d *Drain) EndHolding(ctx context.Context, change mark.Mark) bool {
	ctx, cancel := d.within(ctx, Overrun)
	defer cancel()
	err := d.mark(ctx, change)
	if err == nil {
		err = d.keepHolding(ctx)
	}
	if err != nil {
		d.log().Warn("could not take the label off the node", "error", err)
	}
	return err == nil && !mark.IsHolding(d.Node)
}

// Step plans one pod, and leaves any eviction to the caller's own drainer. With patches, it takes any other step.
// Its error is why the pod's namespace could not be read, or why its patch was refused.
func (d *Drain) Step(ctx context.Context, cache *snapshot.Cache, pod *corev1.Pod, patches bool) (plan.Step, error) {
	d.cache = cache
	order := d.forPlanner()
	s := cache.Read(ctx, order, []*corev1.Pod{pod})
	if namespace := s.Namespaces[pod.Namespace]; namespace != nil && namespace.Err != nil {
		return plan.Step{}, namespace.Err
	}
	step := plan.Next(s, order, d.now())[0]
	if !patches || step.Patches == nil {
		return step, nil
	}
	a := d.attemptAt(step)
	d.advance(ctx, a)
	if !isRefusal(a.patchErr) {
		return step, nil
	}
	return step, a.patchErr
}
