package evacuate

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// headStart bounds the wait for critical pods, whose nodes' turn may not have come.
const headStart = time.Second

// letCriticalGoFirst holds the first ordinary pods back until the critical ones of all expected nodes have had a step.
// The controller manager starts replacements in the order in which it hears of them, and only some 20 a second.
func (e *Evacuator) letCriticalGoFirst(ctx context.Context) {
	f := e.following
	if f == nil {
		return
	}
	f.preceded.Do(func() {
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, headStart, true, func(context.Context) (bool, error) {
			return !slices.ContainsFunc(f.critical, func(pod *corev1.Pod) bool { return e.memory.last(pod.UID).at.IsZero() }), nil
		})
	})
}
