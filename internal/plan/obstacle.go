package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// obstaclePatience lets the scheduler and the quota's count catch up with a change. It counts from
// the first pass that saw the obstacle: a condition's own time stays the same when its cause changes.
const obstaclePatience = 3 * time.Second

// schedulerPatience is for a place that lifeboat sees and the scheduler has not taken, as on a node that has just
// joined. The scheduler backs off for up to 10 s from a pod that has failed. An invocation lasts longer than this.
// https://kubernetes.io/docs/reference/config-api/kube-scheduler-config.v1/
const schedulerPatience = 25 * time.Second

const noRoomReason = "no other node has room for its replacement"

// An obstacle is why a replacement cannot start, however long it is waited for. A drain
// looks for one only after the fact, since most pods with placement rules surge well.
type obstacle struct {
	placement.Obstacle
	// quota names the one that refuses it.
	quota string
	// pods are the replacements for which the scheduler has found no node.
	pods []*corev1.Pod
	// isUnknown is whether lifeboat cannot tell why it has not, and awaitsStop whether a stopping sibling may be why.
	isUnknown, awaitsStop bool
	// isUnread is whether the old pod may be why, and the cluster has yet to be read.
	isUnread bool
}

func (o obstacle) reason() string {
	switch {
	case o.quota != "":
		return "quota " + o.quota + " has no room for its replacement"
	case o.Filter == 0:
		return ""
	case o.IsLackOfRoom():
		return noRoomReason
	case o.Remedy == placement.NodeDeletion:
		return o.String() + " counts the cordoned node, and leaves its replacement no place: " +
			"add a node, or set nodeTaintsPolicy: Honor"
	}
	return o.String() + " leaves its replacement no place"
}

// delay is reason for a replacement that is waited for.
func (o obstacle) delay() string {
	const noNode = "a replacement has no node to run on"
	switch {
	case len(o.pods) == 0:
	case o.awaitsStop:
		return noNode + " while another of its pods is stopping"
	case o.isUnknown:
		return noNode + ", " + ForUnknownCause(o.pods[0])
	case o.Filter == 0 || o.IsLackOfRoom():
		return noNode + ": add one, or make room"
	}
	return o.reason()
}

// needsSiblingsGone is whether the replacement is tied to the old pods, so that none of them is worth keeping.
func (o obstacle) needsSiblingsGone() bool {
	return o.Remedy == placement.Eviction && o.Filter&(placement.Affinity|placement.ResourceClaim) != 0
}

// obstacle takes the scheduler's word that a replacement has no node, and then asks why.
func (p planner) obstacle(pod *corev1.Pod) obstacle {
	w := p.workloadOf(pod)
	if name := quotaIn(p.whyNotCreated(pod)); name != "" {
		return p.quotaObstacle(pod, name)
	}
	found := obstacle{pods: withHash(matching(w.owned, HasNoPlace), HashOf(pod))}
	switch {
	case len(found.pods) == 0:
	case slices.ContainsFunc(withHash(w.owned, HashOf(pod)), lacksImage):
		// It would not start if it had a node, and a sibling that cannot may be what keeps it off one.
	case !hasDefaultScheduler(found.pods[0]):
		found.isUnknown = true
	case p.cluster == nil:
		found.isUnread = placement.MayObstructItself(found.pods[0])
	default:
		old := append(uidsOf(w.released), pod.UID)
		found.Obstacle = p.clusterAround(w.whole()).ObstacleTo(found.pods[0], old, uidsOf(w.whole().pods))
		found.isUnknown = found.Filter == 0
		found.awaitsStop = found.isUnknown && slices.ContainsFunc(w.whole().pods, func(other *corev1.Pod) bool {
			return isTerminating(other) || IsWithdrawn(other)
		})
	}
	return found
}

// clusterAround has the workload's pods and the draining nodes as their watches show them, which are ahead of a list.
func (p planner) clusterAround(w *workloadPods) *placement.Cluster {
	cluster := p.cluster.Clone()
	cluster.RemoveAll(w.pods[0].Namespace, placement.ParseSelector(w.selector()))
	for _, pod := range w.pods {
		if !IsWithdrawn(pod) {
			cluster.Update(pod)
		}
	}
	cluster.Close(p.Node)
	for node := range p.draining {
		cluster.Close(node)
	}
	return cluster
}

func uidsOf(pods []*corev1.Pod) []types.UID {
	uids := make([]types.UID, len(pods))
	for i, pod := range pods {
		uids[i] = pod.UID
	}
	return uids
}

func hasDefaultScheduler(pod *corev1.Pod) bool {
	return pod.Spec.SchedulerName == "" || pod.Spec.SchedulerName == corev1.DefaultSchedulerName
}

// HasNoPlace is whether the pod's scheduler has found no node for it, not even by preempting another.
// One that is not the default need not say so.
func HasNoPlace(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.Status.NominatedNodeName == "" &&
		(whyUnschedulable(pod) != "" || !hasDefaultScheduler(pod))
}

// ForUnknownCause ends a sentence about a pod that has no place, although lifeboat sees one or cannot judge.
func ForUnknownCause(pod *corev1.Pod) string {
	return "for a cause that lifeboat cannot see: " +
		cmp.Or(whyUnschedulable(pod), "it waits for the scheduler "+pod.Spec.SchedulerName)
}

// whyUnschedulable is the scheduler's own account of its last try, which may have ended in an error such as a failed
// binding. It leaves out why preemption does not help either.
func whyUnschedulable(pod *corev1.Pod) string {
	if c := conditionOf(pod, corev1.PodScheduled); IsUnschedulable(pod) || c.Reason == corev1.PodReasonSchedulerError {
		why, _, _ := strings.Cut(c.Message, "preemption:")
		return strings.TrimRight(why, ". ")
	}
	return ""
}
