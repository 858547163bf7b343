package evacuate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// returnWait is how long a drain gives a kubelet to come back, as after its restart or a short partition.
const returnWait = 30 * time.Second

// UnreachableSince is since when a drain has seen the node as Ready=Unknown, given what it knew before. It is zero if it is not.
func UnreachableSince(node *corev1.Node, before, now time.Time) time.Time {
	isUnknown := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	}
	switch {
	case !slices.ContainsFunc(node.Status.Conditions, isUnknown):
		return time.Time{}
	case before.IsZero():
		return now
	}
	return before
}

// IsDead is whether a node that was read at the given time had been unreachable for too long.
func IsDead(unreachableSince, read time.Time) bool {
	return !unreachableSince.IsZero() && read.Sub(unreachableSince) >= returnWait
}
