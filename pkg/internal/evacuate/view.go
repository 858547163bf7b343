package evacuate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A view is everything that the next steps of one namespace's pods depend on. Its methods are pure.
type view struct {
	Order
	*survey
	now time.Time
	// draining names the other nodes whose drain has begun. marked has those that it may not show yet.
	draining sets.Set[string]
	marked   map[string]*corev1.Node
	lessons  map[types.UID]lesson
	// obstructed is since when the replacement of the pod in question has had an obstacle, if it has.
	obstructed time.Time
	// unknown is why the namespace could not be read. That never means that a pod has no workload.
	unknown error
}

// A lesson is something about a Deployment that could not be written on its pods.
type lesson struct {
	// refusal is how admission control last answered a patch, at refusedAt.
	refusal   string
	refusedAt time.Time
	// gaveUp is when a surge timed out that may not end in an eviction.
	gaveUp time.Time
}

// unsurveyed is the view of a pod whose next step depends on no other, or whose namespace is unknown.
func unsurveyed(order Order, pod *corev1.Pod, now time.Time, unknown error) view {
	return view{Order: order, survey: newSurvey(listing{pods: []*corev1.Pod{pod}}), now: now, unknown: unknown}
}

// isDraining is whether a pod's own move has begun. Were pods on nodes that only
// wait for their turn to have claims, a drain of one node at a time would deadlock.
func (v view) isDraining(pod *corev1.Pod) bool {
	node := pod.Spec.NodeName
	return node == v.Node || v.draining.Has(node) || v.Assisted.Has(node) || v.marked[node] != nil && !hasLapsed(v.marked[node], v.now)
}

// isBoundTo is whether a pod's move has begun, and calls for the given action.
func (v view) isBoundTo(action Action, pod *corev1.Pod) bool {
	return v.isDraining(pod) && v.decide(pod).Action == action
}

func (v view) isStopping(pod *corev1.Pod) bool {
	return isTerminating(pod) && !IsFinished(pod) && !v.now.After(v.stopsBy(pod, v.now))
}

// refusal is why the workload's pods cannot be patched, or empty.
func (v view) refusal(w *workload) string {
	if learnt := v.lessons[w.uid]; v.now.Sub(learnt.refusedAt) < failureMemory {
		return learnt.refusal
	}
	return ""
}
