package evacuate

import (
	"context"
	"time"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// podsInHand bounds the pods of the passes that are under way. An API server queues some 300 requests of one user and
// refuses the rest, and a step that has waited in a queue acts on an old view. A function's ten nodes always fit.
const podsInHand = 10 * podsAtOnce

// admit waits until a pass may take up its pods, and says what counts as its beginning from then on.
func (f *following) admit(ctx context.Context, pods int, began time.Time) (_ time.Time, done func()) {
	weight := int64(min(pods, podsAtOnce))
	if f == nil || f.inHand.Acquire(ctx, weight) != nil {
		return began, func() {}
	}
	return f.tickBegan(), func() { f.inHand.Release(weight) }
}

// MoreAreDraining is whether more than so many nodes are known to be.
func MoreAreDraining(ctx context.Context, client *kube.Client, than int) bool {
	options := drainingOnly
	options.Limit = int64(than) + 1
	nodes, err := client.Metadata.Resource(nodesResource).List(ctx, options)
	return err == nil && len(nodes.Items) > than
}
