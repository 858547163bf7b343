package evacuate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

const daemonReason = "it belongs to a DaemonSet, and is stopped last, before the machine goes"

// isStoppedWithMachine is whether a DaemonSet's pod gets a shutdown. One that tolerates the taint would come straight back.
func isStoppedWithMachine(pod *corev1.Pod, now time.Time) bool {
	return isDaemon(pod) && !IsFinished(pod) && !toleratesCordon(pod) &&
		waitRequest(pod, now) == "" && wish(pod.Annotations, daemonEvictionAnnotation) != "false"
}

// nextForDaemon goes past a budget, which the machine's going would break a moment later.
func (v view) nextForDaemon(pod *corev1.Pod) step {
	switch {
	case v.isStopping(pod):
		return do(Wait, "it is stopping")
	case isTerminating(pod):
		return do(Skip, "its grace period is over")
	}
	return step{verb: Delete, forced: true, reason: daemonReason, last: isCritical(pod)}
}

// IsDaemon is whether the pod is a DaemonSet's.
func (s Status) IsDaemon() bool { return s.Object != nil && isDaemon(s.Object) }

// AwaitsShutdown is whether the pod is one that Order.StopsDaemons stops, and has yet to end.
func (s Status) AwaitsShutdown(now time.Time) bool {
	return isStoppedWithMachine(s.Object, now) && (s.StopsBy.IsZero() || now.Before(s.StopsBy))
}
