package plan

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// ErrChanged is why a pod waits whose copies disagree.
var ErrChanged = errors.New("it changed while it was being looked at")

// A Snapshot is what was read of a cluster for one node. Its objects are shared, and must not be changed.
type Snapshot struct {
	// Pods are the node's.
	Pods []*corev1.Pod
	// Namespaces are by name. A pod whose namespace is missing waits, unless its time is up.
	Namespaces map[string]*Namespace
	// Draining has the nodes whose drain has begun, by name.
	Draining map[string]mark.Drain
	// Cluster is nil unless a replacement has no node. Without it, why that is so stays open.
	Cluster *placement.Cluster
}

// A planner is all that the steps of one namespace's pods depend on.
type planner struct {
	*Order
	// Consent is that of the pod that is being planned.
	terms.Consent
	*Namespace
	now      time.Time
	draining map[string]mark.Drain
	cluster  *placement.Cluster
	// staying names a pod for which the node has to stay in its load balancers.
	staying string
}

// plannerFor also returns the copy of the pod to judge, which is the namespace's. A list
// that shows a pod as released was made after the release, and cannot count it as its own replacement.
func (s Snapshot) plannerFor(listed *corev1.Pod, order *Order, now time.Time) (planner, *corev1.Pod) {
	p := planner{order, order.ConsentFor(listed.Labels), s.Namespaces[listed.Namespace], now, s.Draining, s.Cluster, ""}
	var unknown error
	switch {
	case !order.Moves(listed):
	case p.Namespace == nil:
		unknown = errors.New("its namespace has yet to be read")
	case p.Err != nil:
		unknown = p.Err
	// A watch that lags must not hide a release from the drain that is to undo it.
	case p.pods[listed.UID] == nil, order.calledOff() && wasReleased(listed) && !wasReleased(p.pods[listed.UID]):
		unknown = ErrChanged
	default:
		return p, p.pods[listed.UID]
	}
	p.Namespace = Namespace{Err: unknown}.with([]*corev1.Pod{listed}, nil)
	return p, listed
}

// isDraining is false for a node that only waits for its turn. Were its pods
// to have a claim on maxSurge, a drain of one node at a time would deadlock.
func (p planner) isDraining(node string) bool {
	drain, marked := p.draining[node]
	return node == p.Node || marked && !drain.HasLapsed(p.now)
}

// isMoving is whether a drain works on the pod: not if its group is paused, or --pod-selector leaves it out.
// A held eviction is a drain of that one pod.
func (p planner) isMoving(pod *corev1.Pod) bool {
	switch isHere := pod.Spec.NodeName == p.Node; {
	case isHeld(pod, p.now):
		return true
	case isHere && p.OnlyHeld:
		return IsReleased(pod)
	case isHere:
		return selects(p.PodSelector, pod)
	}
	return p.isDraining(pod.Spec.NodeName) && selects(p.draining[pod.Spec.NodeName].Moves, pod)
}

// isBoundTo is whether a drain works on the pod, and has the given action for it.
func (p planner) isBoundTo(action Action, pod *corev1.Pod) bool {
	return p.isMoving(pod) && p.decide(pod).Action == action
}

func (p planner) isStopping(pod *corev1.Pod) bool {
	return isTerminating(pod) && !IsFinished(pod) && !p.now.After(p.stopsBy(pod))
}

// isGoing is whether the pod takes up room only for a little longer.
func (p planner) isGoing(pod *corev1.Pod) bool { return p.isStopping(pod) || IsWithdrawn(pod) }

// patchRefusal is why the pods of the pod's workload cannot be patched, or empty.
func (p planner) patchRefusal(pod *corev1.Pod) string {
	if failed := p.FailedSurges[p.workloadOf(pod).Owner().UID]; p.now.Sub(failed.RefusedAt) < failureMemory {
		return failed.Refusal
	}
	return ""
}
