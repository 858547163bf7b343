package evacuate

import (
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/lifeboat-k8s/lifeboat/internal/deadline"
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
	// Job tells apart the drains that share an Evacuator. The nodes of one command are one drain.
	Job string
	// Cordoned is when the node was closed to new pods, and Began when its own pods' turn came.
	Cordoned, Began time.Time
	// Notices say when the machine goes regardless. With none, it stays.
	Notices deadline.Notices
	// Urgent lifts each Deployment's maxSurge, when there is no time to take turns.
	Urgent bool
	// Dead is whether the kubelet is gone, so that no pod will be seen to stop.
	Dead bool
	// Unreachable is whether it has only just fallen silent, and may return.
	Unreachable bool
	// StopsDaemons is the last phase before the machine goes.
	StopsDaemons bool
	// Paused is the emergency stop: no pod is released, and none is stopped before its time is up.
	Paused bool
	// CalledOff is when the drain was given up, if it was. From then on released pods are settled, and no other is moved.
	CalledOff time.Time
	// Returns counts, by their controller's UID, how often pods that came back to the node were sent away again,
	// and FailedPatches how often in a row a patch has failed. A pass adds to them, and the caller keeps them for the next.
	Returns, FailedPatches map[string]int
	Log                    *slog.Logger
}

// NewOrder is for a drain that begins now, of a machine that stays.
func NewOrder(policy Policy, node string, now time.Time, log *slog.Logger) Order {
	return Order{Policy: policy, Node: node, Cordoned: now, Began: now, Returns: map[string]int{}, FailedPatches: map[string]int{}, Log: log}
}

func (o Order) machineGoes() bool { return len(o.Notices) > 0 }

func (o Order) calledOff() bool { return !o.CalledOff.IsZero() }

// selects goes by the labels that a pod had before it was released.
func (p Policy) selects(pod *corev1.Pod) bool {
	return p.PodSelector == nil || p.PodSelector.Empty() || p.PodSelector.Matches(labelsBeforeRelease(pod))
}

// stopSlack covers timestamps being cut to seconds, and the kubelet starting its timer late.
const stopSlack = 2 * time.Second

func gracePeriodOf(pod *corev1.Pod) time.Duration {
	seconds := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	// A year is as good as for ever, and cannot overflow.
	return time.Duration(min(seconds, 365*24*60*60)) * time.Second
}

// stopsBy is when a pod has surely stopped, if it is deleted now or was before.
// Its object can linger longer, behind a finalizer or a dead kubelet.
func (p Policy) stopsBy(pod *corev1.Pod, now time.Time) time.Time {
	if isTerminating(pod) {
		return pod.DeletionTimestamp.Add(max(stopSlack, p.SkipWaitForDeleteTimeout))
	}
	return now.Add(gracePeriodOf(pod) + stopSlack)
}

// forcedAt is when a pod is stopped whatever holds it. It is zero if the machine stays.
func (o Order) forcedAt(pod *corev1.Pod) time.Time {
	// This allows for the pause between passes and between slices.
	const lead = 2 * time.Second
	return o.Notices.ForcedAt(gracePeriodOf(pod) + stopSlack + lead)
}

func (o Order) timeIsUp(pod *corev1.Pod, now time.Time) bool {
	return o.machineGoes() && (o.Dead || !now.Before(o.forcedAt(pod)))
}
