package witness

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A Report is what happened since the witness started.
type Report struct {
	Began time.Time
	// Dips are the times when a workload had fewer Ready pods than at the start.
	Dips []Gap
	// Outages are the times when it had none.
	Outages []Gap
	// EndpointDips are the times when a Service had fewer ready endpoints than at the start, by the Service's name.
	EndpointDips []Gap
	// FewestEndpoints is the fewest that each Service had.
	FewestEndpoints map[string]int
	// LastRouted is when a Service was last seen to send each pod traffic, once that has ended.
	LastRouted map[types.UID]time.Time
	// Killed names the pods that were still running, or stopping within their grace period, when their machine went.
	Killed []string
	// Placed counts the new pods that each node got.
	Placed map[string]int
	// Peak is the most pods that each workload had at once, apart from those that were withdrawn or told to stop.
	Peak map[string]int
	// Lowest is the fewest Ready pods that each workload had.
	Lowest map[string]int
	// Counts has each workload's Ready pods at the start, and after each change.
	Counts map[string][]Count
	// Orphaned has the workload of each pod that was taken from its ReplicaSet, in order.
	Orphaned []string
	// Stops are the pods that were told to stop while they had a node, in order.
	Stops []Stop
	// Births are the pods that were created, in order.
	Births []Birth
}

// WorkloadAnnotation names the workload of a pod that has no "app" label.
const WorkloadAnnotation = "lab/workload"

// WorkloadOf is empty for a pod that belongs to none.
func WorkloadOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Labels["app"], pod.Annotations[WorkloadAnnotation])
}

// A Count is of one workload's Ready pods.
type Count struct {
	At    time.Time
	Ready int
}

// LowestBetween is the fewest Ready pods that the workload had at any time from the first to the second.
func (r Report) LowestBetween(workload string, from, to time.Time) int {
	lowest := math.MaxInt
	for i, count := range r.Counts[workload] {
		if next := r.Counts[workload][i+1:]; !count.At.After(to) && (len(next) == 0 || next[0].At.After(from)) {
			lowest = min(lowest, count.Ready)
		}
	}
	return lowest
}

// A Birth is a new pod.
type Birth struct {
	At       time.Time
	Critical bool
}

// A Stop is a pod as it was when it was told to stop.
type Stop struct {
	Pod *corev1.Pod
	At  time.Time
	// Beside names the workloads that had pods on its node then.
	Beside []string
	// WasReady is whether it served until then, and Ready counts the pods of each workload that still did.
	WasReady bool
	Ready    map[string]int
}

// A Gap is a stretch of time for which a workload was short of pods.
type Gap struct {
	Workload string
	Began    time.Time
	Lasted   time.Duration
}

// gaps are the finished ones, and the start of each workload's open one.
type gaps struct {
	closed []Gap
	open   map[string]time.Time
}

func (g *gaps) update(workload string, short bool, now time.Time) {
	switch began, isOpen := g.open[workload]; {
	case short && !isOpen:
		g.open[workload] = now
	case !short && isOpen:
		g.closed = append(g.closed, Gap{workload, began, now.Sub(began)})
		delete(g.open, workload)
	}
}

func (g *gaps) until(now time.Time) []Gap {
	all := slices.Clone(g.closed)
	for workload, began := range g.open {
		all = append(all, Gap{workload, began, now.Sub(began)})
	}
	return all
}

type ledger struct {
	began time.Time
	// seen has each pod's last state, and present those that still exist.
	seen, present       map[types.UID]*corev1.Pod
	daemons             sets.Set[types.UID]
	wanted, ready       map[string]int
	total, peak, placed map[string]int
	dips, outages       gaps
	lowest              map[string]int
	counts              map[string][]Count
	killed, orphaned    []string
	stops               []Stop
	births              []Birth
}

func newLedger(pods []corev1.Pod) *ledger {
	l := &ledger{
		began: time.Now(), daemons: sets.New[types.UID](),
		seen: map[types.UID]*corev1.Pod{}, present: map[types.UID]*corev1.Pod{},
		ready: map[string]int{}, total: map[string]int{}, peak: map[string]int{}, placed: map[string]int{},
		lowest: map[string]int{}, counts: map[string][]Count{},
		dips: gaps{open: map[string]time.Time{}}, outages: gaps{open: map[string]time.Time{}},
	}
	for i := range pods {
		l.record(&pods[i], false, time.Time{})
	}
	l.wanted, l.lowest, l.stops = maps.Clone(l.ready), maps.Clone(l.ready), nil
	l.births = nil
	for workload, ready := range l.ready {
		l.counts[workload] = []Count{{Ready: ready}}
	}
	clear(l.placed)
	return l
}

func (l *ledger) record(pod *corev1.Pod, deleted bool, now time.Time) {
	workload := WorkloadOf(pod)
	// A pod that a DaemonSet adopts is still its workload's.
	if l.seen[pod.UID] == nil && IsDaemon(pod) {
		l.daemons.Insert(pod.UID)
	}
	if workload != "" && !l.daemons.Has(pod.UID) {
		before := l.present[pod.UID]
		if before != nil {
			l.count(before, -1)
		} else {
			l.births = append(l.births, Birth{now, strings.HasSuffix(pod.Spec.PriorityClassName, "-critical")})
		}
		if !deleted {
			l.count(pod, 1)
		}
		if pod.Spec.NodeName != "" && (before == nil || before.Spec.NodeName == "") {
			l.placed[pod.Spec.NodeName]++
		}
		if before != nil && InReplicaSet(before) && !InReplicaSet(pod) {
			l.orphaned = append(l.orphaned, workload)
		}
		if before != nil && before.DeletionTimestamp == nil &&
			(deleted || pod.DeletionTimestamp != nil) && pod.Spec.NodeName != "" {
			l.stops = append(l.stops, Stop{pod, now, l.beside(pod), Serves(before), maps.Clone(l.ready)})
		}
		l.lowest[workload] = min(l.lowest[workload], l.ready[workload])
		l.counts[workload] = append(l.counts[workload], Count{now, l.ready[workload]})
		l.peak[workload] = max(l.peak[workload], l.total[workload])
		l.dips.update(workload, l.ready[workload] < l.wanted[workload], now)
		l.outages.update(workload, l.ready[workload] == 0 && l.wanted[workload] > 0, now)
	}
	l.seen[pod.UID], l.present[pod.UID] = pod, pod
	if deleted {
		delete(l.present, pod.UID)
	}
}

func (l *ledger) beside(pod *corev1.Pod) []string {
	var workloads []string
	for uid, other := range l.present {
		if uid != pod.UID && other.Spec.NodeName == pod.Spec.NodeName {
			workloads = append(workloads, WorkloadOf(other))
		}
	}
	return workloads
}

func (l *ledger) count(pod *corev1.Pod, change int) {
	if pod.DeletionTimestamp == nil && pod.Annotations["lifeboat/withdrawn"] == "" {
		l.total[WorkloadOf(pod)] += change
	}
	if Serves(pod) {
		l.ready[WorkloadOf(pod)] += change
	}
}

func (l *ledger) report(now time.Time) Report {
	return Report{
		Began: l.began, Dips: l.dips.until(now), Outages: l.outages.until(now),
		Killed: slices.Clone(l.killed), Placed: maps.Clone(l.placed), Peak: maps.Clone(l.peak),
		Lowest: maps.Clone(l.lowest), Counts: maps.Clone(l.counts), Orphaned: slices.Clone(l.orphaned),
		Stops: slices.Clone(l.stops), Births: slices.Clone(l.births),
	}
}

// Serves is whether a Service would send the pod traffic.
func Serves(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// InReplicaSet is whether one controls the pod.
func InReplicaSet(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "ReplicaSet"
}

// IsDaemon is whether the pod is a DaemonSet's. The witness passes over those.
func IsDaemon(pod *corev1.Pod) bool {
	return len(pod.OwnerReferences) > 0 && pod.OwnerReferences[0].Kind == "DaemonSet"
}
