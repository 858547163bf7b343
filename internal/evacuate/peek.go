package evacuate

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/printable"
)

// Peek says which step a pass would try for each of a node's pods, and writes nothing.
func (e *Evacuator) Peek(ctx context.Context, order Order, since time.Time) ([]Status, error) {
	pods, err := e.podsOn(ctx, order.Node)
	statuses := make([]Status, len(pods))
	for i, listed := range pods {
		v, pod := e.look(ctx, order, listed, since)
		next := v.next(pod)
		if next.verb == Stop {
			if caveat := v.caveat(pod, v.decide(pod).Action); caveat != "" {
				next = do(Hold, caveat)
			} else if next.last {
				next = do(Hold, goesLastReason)
			}
		}
		statuses[i] = Status{
			Pod: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, UID: pod.UID, Object: pod,
			Verb: next.verb, Reason: printable.Text(next.reason), Released: isReleased(pod),
		}
	}
	return statuses, err
}
