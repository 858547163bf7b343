package evacuate

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// deleteLead allows for the pause between passes and between slices.
	deleteLead = 2 * time.Second
	// adoptionWait is bounded, since the pod's ReplicaSet may be gone.
	adoptionWait = 10 * time.Second
)

type verb string

const (
	ignorePod  verb = "leave"
	waitForPod verb = "wait"
	releasePod verb = "release"
	restorePod verb = "restore"
	evictPod   verb = "evict"
	deletePod  verb = "delete"
)

// A step is the one thing to do about a pod right now.
type step struct {
	verb   verb
	reason string
}

// A situation is everything that a pod's next step depends on.
type situation struct {
	pod      *corev1.Pod
	workload *workload
	draining sets.Set[string]
	// unknown is why the pod's workload could not be read. That never means it has none.
	unknown error
}

// next turns a pod's decision into a step, by the clock and by how its siblings stand.
func (s situation) next(order Order, now time.Time) step {
	decision := decide(s.pod, s.workload)
	switch {
	case decision.Action == Leave:
		return step{ignorePod, decision.Reason}
	case isTerminating(s.pod) && now.After(stopsBy(s.pod, now)):
		return step{ignorePod, "its grace period is over"}
	case isTerminating(s.pod):
		return step{waitForPod, decision.Reason}
	case timeIsUp(s.pod, order, now):
		return step{deletePod, "only its grace period is left before the machine goes"}
	case s.unknown != nil:
		return step{waitForPod, s.unknown.Error()}
	case decision.Action == Await:
		return step{waitForPod, decision.Reason}
	case awaitsAdoption(s.pod, now):
		return step{waitForPod, "its ReplicaSet has yet to take it back"}
	case decision.Action == Evict:
		return step{evictPod, decision.Reason}
	case isReleased(s.pod):
		return s.nextForReleased(order, now)
	case order.Urgent || s.workload.mayRelease(s.pod, s.draining, now):
		return step{releasePod, decision.Reason}
	}
	return step{waitForPod, "its siblings are using up the Deployment's maxSurge"}
}

func (s situation) nextForReleased(order Order, now time.Time) step {
	record, err := releaseOf(s.pod)
	if err != nil {
		return step{waitForPod, err.Error()}
	}
	needed, available := min(record.Floor, s.workload.replicas()), s.workload.available(now)
	switch {
	case available >= needed:
		return step{evictPod, "its replacement is available"}
	case s.workload.recreates():
		return step{evictPod, "its Deployment has changed to the Recreate strategy"}
	case now.Sub(record.At) < order.SurgeTimeout:
		return step{waitForPod, fmt.Sprintf("it serves until its Deployment has %d other pods available, and it has %d", needed, available)}
	case s.workload.mayRestore(s.pod):
		// Evicted as it is, the pod could be held for ever by a budget that counts no owner for it.
		return step{restorePod, "its replacement did not become available within surgeTimeout"}
	}
	return step{evictPod, "surgeTimeout has passed, and its replacement is Ready"}
}

// timeIsUp is whether a pod must be told to stop now, to get its grace period before the deadline.
func timeIsUp(pod *corev1.Pod, order Order, now time.Time) bool {
	return !stopsBy(pod, now).Add(deleteLead).Before(order.Deadline)
}

func awaitsAdoption(pod *corev1.Pod, now time.Time) bool {
	restored, err := time.Parse(time.RFC3339, pod.Annotations[surgeFailedAnnotation])
	return err == nil && metav1.GetControllerOfNoCopy(pod) == nil && now.Sub(restored) < adoptionWait
}
