package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const daemonReason = "it belongs to a DaemonSet, and is stopped last, before the machine goes"

// A Stop is one request or two. With both, the pod is deleted only if the eviction fails.
type Stop struct {
	Evicts, Deletes bool
	Options         metav1.DeleteOptions
}

func (p planner) howToStop(step Step) *Stop {
	// The UID spares a namesake, such as a StatefulSet's next pod.
	pod := step.Pod
	stop := &Stop{Options: *metav1.NewPreconditionDeleteOptions(string(pod.UID))}
	stop.Options.GracePeriodSeconds = p.GracePeriod
	if (!isReady(pod) || IsReleased(pod)) && !step.Forced {
		// If it has since turned Ready or been given back, another drain or its ReplicaSet may already count on it.
		stop.Options.Preconditions.ResourceVersion = &pod.ResourceVersion
	}
	stop.Deletes = step.Verb == Delete || p.isEvictionGranted(pod)
	// Only an eviction sets the condition DisruptionTarget, which a Job's podFailurePolicy reads.
	// https://kubernetes.io/docs/concepts/workloads/pods/disruptions/#pod-disruption-conditions
	stop.Evicts = step.Forced || !stop.Deletes
	return stop
}

func (p Policy) stopVerb() Verb {
	if p.DisableEviction {
		return Delete
	}
	return Evict
}

func (p planner) nextToEvict(pod *corev1.Pod, decision Decision) Step {
	switch {
	case p.Unreachable:
		return do(Blocked, "its node is unreachable, and gets a short time to return")
	case p.isLastReady(pod):
		reason := "it is the last Ready pod of its " + p.workloadOf(pod).kind() + ", and waits for another"
		return Step{Verb: Blocked, Reason: reason, KeepsReady: true}
	case p.isKeptReady(pod):
		// The drain takes its word back first, and then looks again at which nodes are draining.
		return do(Wait, "other drains are being told that it is about to go")
	}
	if name := p.pdbWithoutShare(pod); name != "" {
		return do(Blocked, "budget "+name+" allows no disruption, apart from those of pods that are surged")
	}
	return Step{Verb: p.stopVerb(), Reason: decision.Reason, last: p.goesLast(pod)}
}

// isLastReady keeps one pod of a workload of several serving, with or without a PodDisruptionBudget.
// Where all are to be evicted, that is the one with the greatest UID. Its drain may have counted on
// this node as one that stays, so its word is needed that it keeps the pod.
func (p planner) isLastReady(pod *corev1.Pod) bool {
	timedOut := p.now.Sub(p.Began) >= p.SurgeTimeout
	if !p.keepsOneReady(pod) || !isReady(pod) || timedOut || p.obstacle(pod).needsSiblingsGone() {
		return false
	}
	return !slices.ContainsFunc(p.siblingsOf(pod), func(other *corev1.Pod) bool {
		if !isReady(other) {
			return p.shareExclusiveVolume(pod, other)
		}
		isKept := other.Spec.NodeName == p.Node || p.isKeptReady(other)
		return !p.isBoundTo(ToEvict, other) || byUID(other, pod) > 0 && isKept
	})
}

func (p planner) isKeptReady(pod *corev1.Pod) bool {
	return slices.Contains(p.draining[pod.Spec.NodeName].KeepsReady, pod.UID)
}

// keepsOneReady is whether the workload has several pods that stand in for each other, and that can start elsewhere.
func (p planner) keepsOneReady(pod *corev1.Pod) bool {
	w := p.workloadOf(pod)
	hasSeveral := w.replicas() > 1 || w.Spec().Replicas == nil && len(p.siblingsOf(pod)) > 0
	return hasSeveral && w.kind() != "Job" && !p.isPinned(pod)
}

func (p planner) siblingsOf(pod *corev1.Pod) []*corev1.Pod {
	return matching(p.workloadOf(pod).pods, func(other *corev1.Pod) bool { return other != pod && !IsFinished(other) })
}

// goesLast keeps a critical pod for half of its time at most, so that its siblings can still go one by one.
func (p planner) goesLast(pod *corev1.Pod) bool {
	return IsCritical(pod) && (!p.machineGoes() || p.now.Sub(p.Began) < p.ForcedAt(pod).Sub(p.now))
}

// StopsWithMachine is whether a DaemonSet's pod gets a shutdown. One that tolerates the taint would come straight back.
// https://kubernetes.io/docs/concepts/workloads/controllers/daemonset/#taints-and-tolerations
func StopsWithMachine(pod *corev1.Pod, now time.Time) bool {
	return IsDaemon(pod) && !IsFinished(pod) && !toleratesCordon(pod) &&
		whyWait(pod, now) == "" && annotation(pod.Annotations, daemonEvictionAnnotation) != "false"
}

// nextForDaemon goes past a PodDisruptionBudget, which the machine's going would break a moment later.
func (p planner) nextForDaemon(pod *corev1.Pod) Step {
	switch {
	case p.isStopping(pod):
		return do(Wait, "it is stopping")
	case isTerminating(pod):
		return do(Ignore, "its grace period is over")
	}
	return Step{Verb: Delete, Forced: true, Reason: daemonReason, last: IsCritical(pod)}
}
