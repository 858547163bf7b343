package evacuate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// A view is everything that the next steps of one namespace's pods depend on. Its methods are pure.
type view struct {
	Order
	*survey
	now time.Time
	// draining has the other nodes whose drain has begun. marked has those that it may not show yet.
	draining drainingNodes
	marked   map[string]*corev1.Node
	lessons  map[lessonKey]lesson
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
	// gaveUp is when a surge timed out that may not end in an eviction, and cause what kept its replacement.
	gaveUp time.Time
	cause  string
}

// A lessonKey keeps one drain's lessons from another, whose terms may differ.
type lessonKey struct {
	job      string
	workload types.UID
}

func (o Order) lessonKey(w *workload) lessonKey { return lessonKey{o.Job, w.uid} }

// drainingNodes say, by each one's name, which of its pods are being moved.
type drainingNodes map[string]labels.Selector

// unsurveyed is the view of a pod whose next step depends on no other, or whose namespace is unknown.
func unsurveyed(order Order, pod *corev1.Pod, now time.Time, unknown error) view {
	return view{Order: order, survey: newSurvey(listing{pods: []*corev1.Pod{pod}}), now: now, unknown: unknown}
}

// podsMovedOn is nil for a node whose drain has not begun. Were pods on nodes that only
// wait for their turn to have claims, a drain of one node at a time would deadlock.
func (v view) podsMovedOn(node string) labels.Selector {
	switch {
	case node == v.Node, v.Assisted.Has(node):
		return labels.Everything()
	case v.draining[node] == nil && v.marked[node] != nil && !hasLapsed(v.marked[node], v.now):
		return podsMovedOn(v.marked[node])
	}
	return v.draining[node]
}

func (v view) isDraining(pod *corev1.Pod) bool { return v.podsMovedOn(pod.Spec.NodeName) != nil }

// isMoving is whether a drain works on the pod: not if its group is paused, or --pod-selector leaves it out.
func (v view) isMoving(pod *corev1.Pod) bool {
	moved := v.podsMovedOn(pod.Spec.NodeName)
	return moved != nil && (moved.Empty() || moved.Matches(labelsBeforeRelease(pod))) && (pod.Spec.NodeName != v.Node || v.selects(pod))
}

// isBoundTo is whether a pod's move has begun, and calls for the given action.
func (v view) isBoundTo(action Action, pod *corev1.Pod) bool {
	return v.isMoving(pod) && v.decide(pod).Action == action
}

func (v view) isStopping(pod *corev1.Pod) bool {
	return isTerminating(pod) && !IsFinished(pod) && !v.now.After(v.stopsBy(pod, v.now))
}

// refusal is why the workload's pods cannot be patched, or empty.
func (v view) refusal(w *workload) string {
	if learnt := v.lessons[v.lessonKey(w)]; v.now.Sub(learnt.refusedAt) < failureMemory {
		return learnt.refusal
	}
	return ""
}
