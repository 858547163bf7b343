package evacuate

import (
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A Policy is what a drain may do, and to which pods.
type Policy struct {
	SurgeTimeout time.Duration
	// EvictAfterTimeout ends a surge that has timed out with an eviction. Otherwise it is undone.
	EvictAfterTimeout bool

	// Assisted names the nodes that another drainer empties. If set, only the pods that a budget holds are moved.
	Assisted sets.Set[string]

	// These are kubectl drain's flags of the same names.
	Force, DeleteEmptyDirData, DisableEviction bool
	GracePeriod                                *int64
	SkipWaitForDeleteTimeout                   time.Duration
	PodSelector                                labels.Selector
}

// Regardless is the policy for a machine that goes whatever runs on it.
func Regardless(surgeTimeout time.Duration) Policy {
	return Policy{SurgeTimeout: surgeTimeout, EvictAfterTimeout: true, Force: true, DeleteEmptyDirData: true}
}

// Replacing is the policy for a machine that is being replaced, and whose disks go with it.
func Replacing(surgeTimeout time.Duration, force, evictAfterTimeout bool) Policy {
	return Policy{SurgeTimeout: surgeTimeout, EvictAfterTimeout: evictAfterTimeout, Force: force, DeleteEmptyDirData: true}
}

// Assisting is the policy for nodes that another drainer empties.
func Assisting(surgeTimeout time.Duration, nodes ...string) Policy {
	policy := Replacing(surgeTimeout, false, false)
	policy.Assisted = sets.New(nodes...)
	return policy
}

// An Order says which node to empty, and how much time there is.
type Order struct {
	Policy
	Node string
	// Cordoned is when the node was closed to new pods, and Began when its own pods' turn came.
	Cordoned, Began time.Time
	// Deadline is when the machine goes regardless, or zero if it stays.
	Deadline time.Time
	// Urgent lifts each Deployment's maxSurge, when there is no time to take turns.
	Urgent bool
	// Dead is whether the kubelet is gone, so that no pod will be seen to stop.
	Dead bool
	// Paused is the emergency stop: no pod is released, and none is stopped before its time is up.
	Paused bool
	// CalledOff is when the drain was given up, if it was. From then on released pods are settled, and no other is moved.
	CalledOff time.Time
	// Returns counts, by their controller's UID, how often pods that came back to the node were
	// sent away again. A pass adds to it, and the caller keeps it for the next.
	Returns map[string]int
	Log     *slog.Logger
}

func (o Order) machineGoes() bool { return !o.Deadline.IsZero() }

func (o Order) calledOff() bool { return !o.CalledOff.IsZero() }

// selects goes by the labels that a pod had before it was released.
func (p Policy) selects(pod *corev1.Pod) bool {
	if p.PodSelector == nil || p.PodSelector.Empty() {
		return true
	}
	if isReleased(pod) {
		pod = restored(pod)
	}
	return p.PodSelector.Matches(labels.Set(pod.Labels))
}

// stopsBy is when a pod has surely stopped, if it is deleted now or was before.
// Its object can linger longer, behind a finalizer or a dead kubelet.
func (p Policy) stopsBy(pod *corev1.Pod, now time.Time) time.Time {
	// This covers timestamps being cut to seconds, and the kubelet starting its timer late.
	const slack = 2 * time.Second
	if isTerminating(pod) {
		return pod.DeletionTimestamp.Add(max(slack, p.SkipWaitForDeleteTimeout))
	}
	seconds := int64(corev1.DefaultTerminationGracePeriodSeconds)
	if grace := pod.Spec.TerminationGracePeriodSeconds; grace != nil {
		// A year is as good as for ever, and cannot overflow.
		seconds = min(*grace, 365*24*60*60)
	}
	return now.Add(time.Duration(seconds)*time.Second + slack)
}

// timeIsUp is whether a pod must be told to stop now, to get its grace period before the machine goes.
func (o Order) timeIsUp(pod *corev1.Pod, now time.Time) bool {
	// This allows for the pause between passes and between slices.
	const lead = 2 * time.Second
	return o.machineGoes() && (o.Dead || !o.stopsBy(pod, now).Add(lead).Before(o.Deadline))
}
