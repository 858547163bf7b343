package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

const (
	// stopSlack covers timestamps being cut to seconds, and the kubelet starting its timer late.
	stopSlack = 2 * time.Second
	// passSlack covers the pause between passes and between invocations.
	passSlack = 2 * time.Second
	// ReturnWait is how long a kubelet gets to come back, as after its restart or a short partition.
	ReturnWait = 30 * time.Second
)

// A Policy is which pods one process moves, and how it stops them. What it may do to them is in the node's terms.
type Policy struct {
	SurgeTimeout time.Duration
	// WithdrawDelay is nil for each pod to wait as long as its Services and load balancers call for.
	WithdrawDelay *time.Duration
	// OnlyHeld moves no pod but those whose eviction the webhook has held.
	OnlyHeld bool

	// These are kubectl drain's flags of the same names.
	DisableEviction          bool
	GracePeriod              *int64
	SkipWaitForDeleteTimeout time.Duration
	PodSelector              labels.Selector
}

// mayLose is whether an operator has agreed that the pod does not come back once its machine is replaced.
func (p planner) mayLose(pod *corev1.Pod) bool {
	return p.Replaces && (p.Force || IsDisposable(pod) || p.Disposable.Has(pod.Namespace))
}

// Ignores is whether a drain leaves the pod alone.
func (p Policy) Ignores(pod *corev1.Pod) bool { return p.whyIgnore(pod) != "" }

// Moves is whether a drain has yet to stop the pod.
func (p Policy) Moves(pod *corev1.Pod) bool { return !p.Ignores(pod) && !isTerminating(pod) }

// NeedsRoom is whether a drain makes a controller start the pod again elsewhere.
func (p Policy) NeedsRoom(pod *corev1.Pod) bool {
	return p.Moves(pod) && (IsReleased(pod) || metav1.GetControllerOfNoCopy(pod) != nil)
}

// Refusal says why a drain of these pods must not start, or is empty.
func Refusal(pods []*corev1.Pod, consent terms.Consent, now time.Time) string {
	p := planner{Order: &Order{}, Consent: consent}
	for _, pod := range pods {
		if reason := p.whyRefuse(pod); reason != "" && p.Moves(pod) && !IsReleased(pod) && p.whyWait(pod, now) == "" {
			return "pod " + Name(pod) + ": " + reason
		}
	}
	return ""
}

// An Order says which node to empty, on what terms, and what earlier passes have found out.
type Order struct {
	Policy
	terms.Terms
	Memory
	Node string
	// Cordoned is when the node was closed to new pods, and TurnCame when its own pods could begin to move.
	Cordoned, TurnCame time.Time
	// Excluded is when the node was taken out of load balancers, or zero.
	Excluded time.Time
	// Disposable names the namespaces whose pods may go with a machine that is replaced.
	Disposable sets.Set[string]
	// Silence is how long the kubelet has been unreachable. Dead is whether AWS says that the machine has failed.
	Silence time.Duration
	Dead    bool
	// StopsDaemons is the last phase before the machine goes.
	StopsDaemons bool
	// Paused is the emergency stop: no pod is released, and none is stopped before its time is up.
	Paused bool
	// CalledOff is when the drain was given up, if it was. From then on surges are finished or undone, and none begins.
	CalledOff time.Time

	other otherDrainer
	// skipsDelays is for a forecast. They end before any forced time, and so change no pod's fate.
	skipsDelays bool
}

// Memory is what earlier passes have found out, and could not write on the pods.
type Memory struct {
	// Returns counts the steps that were Returned, by Controller.
	Returns map[string]int
	// FailedSurges are by the workload's UID.
	FailedSurges map[types.UID]FailedSurge
	// Obstructed and Unrouted have what each pod's last step said, by the pod's UID.
	Obstructed, Unrouted map[types.UID]time.Time
	// Refused are the pods whose last eviction has failed.
	Refused sets.Set[types.UID]
}

// NewMemory is empty, and can be written to.
func NewMemory() Memory {
	return Memory{
		Returns: map[string]int{}, FailedSurges: map[types.UID]FailedSurge{}, Refused: sets.New[types.UID](),
		Obstructed: map[types.UID]time.Time{}, Unrouted: map[types.UID]time.Time{},
	}
}

// A FailedSurge is what a drain knows of a workload, and could not write on its pods.
type FailedSurge struct {
	// Refusal is how admission control last answered a patch, at RefusedAt.
	Refusal   string
	RefusedAt time.Time
	// NoWithdrawal is why its pods cannot be taken out of their Services.
	NoWithdrawal string
	// GaveUp is the time of a GiveUp, and Delay is that step's.
	GaveUp time.Time
	Delay  string
}

func (o Order) machineGoes() bool { return len(o.Notices) > 0 }

func (o Order) isReclaimed() bool { return o.IsReclaimed() || o.other.isReclaimed }

func (p planner) evictsInDoubt() bool { return p.machineGoes() || p.EvictAfterTimeout }

func (o Order) mayReturn() bool { return o.Silence > 0 && o.Silence < ReturnWait }

// seesNoStop is whether the kubelet cannot be expected to confirm that a pod has stopped.
func (o Order) seesNoStop() bool { return o.Dead || o.Silence >= ReturnWait && !o.Paused }

// goesOnceEmpty is whether the node's deletion follows its last pod. A spot machine goes no sooner for being empty.
func (o Order) goesOnceEmpty() bool {
	return (o.machineGoes() || o.other.deletesNode) && !o.isReclaimed()
}

func (o Order) calledOff() bool { return !o.CalledOff.IsZero() }

// ForcedAt is when a pod is stopped whatever holds it. It is zero if the machine stays.
func (o Order) ForcedAt(pod *corev1.Pod) time.Time {
	return o.Notices.ForcedAt(GracePeriodOf(pod) + stopSlack + passSlack)
}

// stopsBy is when a pod has surely stopped, if it is deleted now or was before.
// Its object can linger longer, behind a finalizer or a dead kubelet.
// https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle/#pod-termination
func (p planner) stopsBy(pod *corev1.Pod) time.Time {
	if isTerminating(pod) {
		return pod.DeletionTimestamp.Add(max(stopSlack, p.SkipWaitForDeleteTimeout))
	}
	return p.now.Add(GracePeriodOf(pod) + stopSlack)
}

// whyTimeIsUp is empty until the pod is to be stopped whatever holds it.
func (p planner) whyTimeIsUp(pod *corev1.Pod) string {
	switch {
	case !p.machineGoes():
	case p.Dead:
		return "its kubelet is gone"
	case !p.now.Before(p.ForcedAt(pod)):
		return "only its time to stop is left before the machine goes"
	case p.Silence >= ReturnWait && p.Silence >= toleratedSilence(pod) && !p.Paused:
		return "its kubelet has been silent for longer than it tolerates"
	}
	return ""
}
