package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

const (
	// tick is the time from a change to the next pass.
	tick = 500 * time.Millisecond
	// grains is how many moments a notice has at which pods become Ready. Each costs a pass.
	grains = 120
)

// A model is a small cluster on which drains are played to their end.
type model struct {
	// drainer is Next, unless another is played for comparison.
	drainer  Drainer
	orders   []Order
	draining map[string]mark.Drain
	spaces   map[string]*space
	// cluster is nil if there is room for everything. With isUnlucky, a pod lands on its leaving node if it can.
	cluster   *placement.Cluster
	isUnlucky bool

	// fates are by the UIDs of the nodes' pods, and of their successors. courses are by those of their workloads.
	fates   map[types.UID]*fate
	courses map[types.UID]*course
	// pending have no node yet, and refusals are the ReplicaSets' failures that the model has caused.
	pending  []*corev1.Pod
	refusals map[*space]map[types.UID]string
	readyAt  map[types.UID]time.Time

	began, now, progressed time.Time
	// grain is zero if no machine goes, so that it does not matter how long a pod takes to start.
	grain  time.Duration
	alarms []time.Time
}

// A course is what a drain does to one workload.
type course struct {
	Standing
	fates  []*fate
	lowest int
}

// A fate is what becomes of one of the nodes' pods. Its Step is the first.
type fate struct {
	Step
	start time.Duration
	// kept is the last step that did not stop the pod, and end the one that did. fellBack is why its surge was given up.
	kept, end Step
	fellBack  string
	// isLoss is whether its end left its workload short. isRefused is whether a budget refused the last try at that.
	wasReleased, isLoss, isRefused bool

	// These are its successors'. With isOutrun, others take their room first.
	obstacles []obstacle
	placed    *corev1.Pod
	preempts  []*placement.Resident
	isOutrun  bool
}

func (f *fate) meets(o obstacle) {
	if !slices.ContainsFunc(f.obstacles, func(known obstacle) bool { return known.reason() == o.reason() }) {
		f.obstacles = append(f.obstacles, o)
	}
}

// newModel takes the first steps of the orders' pods. The cluster becomes its own.
func newModel(steps []Step, orders []Order, around Surroundings, now time.Time) *model {
	m := &model{
		drainer: Next, draining: map[string]mark.Drain{}, spaces: map[string]*space{}, cluster: around.Cluster,
		fates: map[types.UID]*fate{}, courses: map[types.UID]*course{}, readyAt: map[types.UID]time.Time{},
		refusals: map[*space]map[types.UID]string{}, began: now, now: now, progressed: now,
	}
	failed := map[types.UID]FailedSurge{}
	for _, o := range orders {
		o.Memory, o.skipsDelays = NewMemory(), true
		if o.FailedSurges = failed; !o.Paused {
			m.orders, m.draining[o.Node] = append(m.orders, o), mark.Drain{Moves: o.PodSelector}
		}
		if o.machineGoes() {
			m.grain = max(tick, o.Notices.Deadline().Sub(now)/grains)
		}
	}
	for _, step := range steps {
		if standing, moves := step.Standing(); moves && !step.StopsWithMachine {
			m.admit(&fate{Step: step, kept: step}, standing, around.Quotas[step.Pod.Namespace])
		}
	}
	return m
}

func (m *model) admit(f *fate, standing Standing, quotas []corev1.ResourceQuota) {
	p, pod, w := *f.by, f.Pod, f.by.workloadOf(f.Pod)
	if m.spaces[pod.Namespace] == nil {
		read := *p.Namespace
		read.failures = maps.Clone(read.failures)
		m.spaces[pod.Namespace] = newSpace(&read, quotas)
	}
	m.spaces[pod.Namespace].include(pod)
	c := cmp.Or(m.courses[f.Workload], &course{Standing: standing, lowest: standing.Usual})
	m.courses[f.Workload], m.fates[pod.UID], c.fates = c, f, append(c.fates, f)
	m.alarms = append(m.alarms, p.ForcedAt(pod), p.ForcedAt(pod).Add(-p.SurgeTimeout))
	if f.start, f.wasReleased = p.quickestStart(w.whole()), IsReleased(pod); !f.wasReleased {
		return
	}
	// A surge that is under way goes on, unless the scheduler or the kubelet has said that it cannot.
	if slices.Index(w.released, pod) < w.uncreated(HashOf(pod)) && p.whyNeverCreated(pod) == "" {
		m.want(p, pod)
	}
	for _, other := range p.replacementsOf(pod) {
		if m.fates[other.UID] != nil || cannotStart(other) || hasRestarted(other) {
			continue
		}
		if m.fates[other.UID] = f; other.Spec.NodeName == "" {
			m.pending = append(m.pending, other)
		} else {
			f.placed = other
			m.start(other)
		}
	}
}

// play ends once no pod holds a drain up, or the drains have gone on for long with nothing to show.
func (m *model) play() *model {
	for m.pass() {
		if !slices.ContainsFunc(m.orders, func(o Order) bool {
			return m.now.Sub(m.progressed) <= 2*o.SurgeTimeout+time.Minute || m.now.Before(o.Notices.Deadline())
		}) {
			break
		}
		// While nothing happens the pauses double, so that the planner's timers pass and need not be known.
		next := m.now.Add(max(tick, m.now.Sub(m.progressed)))
		for _, s := range m.spaces {
			if s.isStale {
				next = m.now.Add(tick)
			}
		}
		m.alarms = slices.DeleteFunc(m.alarms, func(at time.Time) bool { return !at.After(m.now) })
		moments := slices.AppendSeq(append(slices.Clone(m.alarms), next), maps.Values(m.readyAt))
		m.now = terms.Later(slices.MinFunc(moments, time.Time.Compare), m.progressed.Add(tick))
		m.ripen()
	}
	return m
}

// pass takes a step for each pod, and has the cluster follow. It reports whether any pod holds a drain up.
func (m *model) pass() (holds bool) {
	seen := Snapshot{Namespaces: map[string]*Namespace{}, Draining: maps.Clone(m.draining)}
	byNode := map[string][]*corev1.Pod{}
	for _, name := range slices.Sorted(maps.Keys(m.spaces)) {
		seen.Namespaces[name] = m.spaces[name].look()
		if slices.ContainsFunc(seen.Namespaces[name].unplaced, placement.MayObstructItself) {
			seen.Cluster = m.cluster
		}
		for _, pod := range seen.Namespaces[name].pods {
			if _, isLeaving := m.draining[pod.Spec.NodeName]; isLeaving && m.fates[pod.UID] != nil {
				byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], pod)
			}
		}
	}
	var steps []Step
	for _, order := range m.orders {
		if seen.Pods = slices.SortedFunc(slices.Values(byNode[order.Node]), byUID); order.Silence > 0 {
			order.Silence += m.now.Sub(m.began)
		}
		steps = append(steps, m.drainer(seen, order, m.now)...)
		m.draining[order.Node] = mark.Drain{Moves: order.PodSelector}
	}
	for _, step := range steps {
		holds = holds || step.KeepsNodeBusy()
		m.take(step)
	}
	for _, name := range slices.Sorted(maps.Keys(m.spaces)) {
		m.create(m.spaces[name])
	}
	if m.cluster != nil {
		m.cluster.SortForScheduling(m.pending)
	}
	m.pending = slices.DeleteFunc(m.pending, m.schedule)
	return holds
}

// take also remembers what a drain would.
func (m *model) take(step Step) {
	p, pod, f := *step.by, step.Pod, m.fates[step.Pod.UID]
	if p.Obstructed[pod.UID] = step.Obstructed; pod.UID != f.Pod.UID {
		// It is a successor that has landed on a leaving node.
		f = &fate{}
	}
	if step.Stop != nil {
		f.isRefused = step.Stop.Evicts && m.refuses(p, pod)
	}
	switch {
	case step.Stop != nil && (!f.isRefused || step.Stop.Deletes):
		f.end, f.isLoss = step, m.stop(p, pod)
	case step.Stop != nil:
		p.Refused.Insert(pod.UID)
		step.Returned = false
		fallthrough
	default:
		f.kept = step
	}
	if step.Patches != nil && m.patch(p, pod, first(step.Patches)) && !f.wasReleased {
		f.wasReleased, m.progressed = true, m.now
	}
	if step.Returned {
		p.Returns[step.Controller]++
	}
	switch {
	case step.Verb == FallBack:
		f.fellBack = step.Reason
	case step.Verb == GiveUp:
		p.FailedSurges[step.Workload] = FailedSurge{GaveUp: m.now, Delay: step.Delay}
		m.spaces[pod.Namespace].isStale = true
	case step.KeepsReady:
		drain := m.draining[p.Node]
		drain.KeepsReady = append(drain.KeepsReady, pod.UID)
		m.draining[p.Node] = drain
	}
}
