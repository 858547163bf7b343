package plan

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// A space is a model of one namespace: of its moving pods, those that bear on them, their controllers and its quotas.
type space struct {
	// view is as of the last pass, and isStale whether anything has changed since.
	view    *Namespace
	isStale bool
	pods    map[types.UID]*corev1.Pod
	budgets []policyv1.PodDisruptionBudget
	quotas  []corev1.ResourceQuota
	// wanted are the successors that controllers have yet to create.
	wanted []*corev1.Pod
}

func newSpace(read *Namespace, quotas []corev1.ResourceQuota) *space {
	s := &space{view: read, isStale: true, pods: map[types.UID]*corev1.Pod{}}
	for _, quota := range quotas {
		quota.Status.Used = quota.Status.Used.DeepCopy()
		s.quotas = append(s.quotas, quota)
	}
	return s
}

// include takes in the pod, its siblings, and all that shares a budget with it. Those that are stopping count as gone.
func (s *space) include(pod *corev1.Pod) {
	related := [][]*corev1.Pod{}
	if s.pods[pod.UID] == nil || len(s.view.covering(pod)) > 0 {
		related = append(related, s.view.workloadOf(pod).whole().pods)
	}
	for _, b := range s.view.covering(pod) {
		if !slices.ContainsFunc(s.budgets, func(known policyv1.PodDisruptionBudget) bool { return known.Name == b.Name }) {
			s.budgets, related = append(s.budgets, *b.PodDisruptionBudget), append(related, b.pods())
		}
	}
	for _, other := range slices.Concat(related...) {
		if isActive(other) {
			s.pods[other.UID] = other
		}
	}
}

func (s *space) look() *Namespace {
	if s.isStale {
		s.view, s.isStale = s.view.with(slices.SortedFunc(maps.Values(s.pods), byUID), s.budgets), false
		s.view.Quotas = s.quotas
	}
	return s.view
}

func (s *space) put(pod *corev1.Pod) { s.pods[pod.UID], s.isStale = pod, true }

// charge adds the pod to its quotas or takes it off. It names one that has no room for it, and then changes none.
func (s *space) charge(pod *corev1.Pod, isNew bool) (refusing string) {
	quotas := (&Namespace{Quotas: s.quotas}).quotasOf(pod)
	if len(quotas) == 0 {
		return ""
	}
	usage := QuotaUsage(pod)
	for _, quota := range quotas {
		if isNew && len(Overdrawn(quota, usage)) > 0 {
			return quota.Name
		}
	}
	for _, quota := range quotas {
		for name, used := range quota.Status.Used {
			if isNew {
				used.Add(usage[name])
			} else {
				used.Sub(usage[name])
			}
			quota.Status.Used[name] = used
		}
	}
	return ""
}

// ReplacementOf is what the pod's controller would create in its place. Its template may name a node.
func ReplacementOf(pod *corev1.Pod, node string) *corev1.Pod {
	replacement := *pod
	replacement.Labels, replacement.Spec.NodeName = labelsBeforeRelease(pod), node
	replacement.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: pod.Status.QOSClass}
	return &replacement
}

// want has the pod's controller ask for another, which shares its fate.
func (m *model) want(p planner, pod *corev1.Pod) {
	f, s := m.fates[pod.UID], m.spaces[pod.Namespace]
	if IsReleased(pod) {
		pod = first(p.restorations(pod, toStay))
	}
	if f == nil || metav1.GetControllerOfNoCopy(pod) == nil {
		return
	}
	successor := ReplacementOf(pod, p.workloadOf(pod).templateOf(pod).Spec.NodeName)
	successor.UID, successor.Annotations = placement.SuccessorOf(f.Pod.UID, len(m.fates)), nil
	m.fates[successor.UID], s.wanted = f, append(s.wanted, successor)
}

// unwant has a ReplicaSet that has got a pod back do without the one that has come least far.
func (m *model) unwant(p planner, pod *corev1.Pod) {
	s := m.spaces[pod.Namespace]
	isSpare := func(other *corev1.Pod) bool {
		return string(controllerOrSelf(other).UID) == p.controllerOf(pod) && other.UID != pod.UID && !isReady(other)
	}
	if i := slices.IndexFunc(s.wanted, isSpare); i >= 0 {
		s.wanted = slices.Delete(s.wanted, i, i+1)
		return
	}
	spare := matching(p.workloadOf(pod).owned, func(o *corev1.Pod) bool { return s.pods[o.UID] != nil && isSpare(o) })
	if len(spare) > 0 {
		m.remove(slices.MinFunc(spare, func(a, b *corev1.Pod) int { return cmp.Compare(a.Spec.NodeName, b.Spec.NodeName) }))
	}
}

func (m *model) remove(pod *corev1.Pod) {
	s := m.spaces[pod.Namespace]
	s.charge(pod, false)
	delete(s.pods, pod.UID)
	delete(m.readyAt, pod.UID)
	if s.isStale = true; m.cluster != nil {
		m.cluster.Remove(pod.UID)
	}
}

// create plays the controllers and the quotas.
func (m *model) create(s *space) {
	failures := map[types.UID]string{}
	s.wanted = slices.DeleteFunc(s.wanted, func(pod *corev1.Pod) bool {
		if quota := s.charge(pod, true); quota != "" {
			failures[controllerOrSelf(pod).UID] = "exceeded quota: " + quota
			m.fates[pod.UID].meets(obstacle{quota: quota})
			return false
		}
		pod.CreationTimestamp = metav1.NewTime(m.now)
		s.put(pod)
		m.pending = append(m.pending, pod)
		return true
	})
	if !maps.Equal(failures, m.refusals[s]) {
		maps.DeleteFunc(s.view.failures, func(set types.UID, _ string) bool { return m.refusals[s][set] != "" })
		maps.Copy(s.view.failures, failures)
		m.refusals[s], s.isStale = failures, true
	}
}

// schedule plays the scheduler, and reports whether the pod needs it no more.
func (m *model) schedule(waiting *corev1.Pod) bool {
	s, f, pod := m.spaces[waiting.Namespace], m.fates[waiting.UID], *waiting
	if s.pods[pod.UID] == nil {
		return true
	}
	var victims []*placement.Resident
	switch {
	case pod.Spec.NodeName != "":
	case m.isUnlucky && toleratesCordon(&pod) && toleratesSeal(&pod):
		pod.Spec.NodeName = f.Pod.Spec.NodeName
	case m.cluster == nil:
		pod.Spec.NodeName = "any other node"
	case !f.isOutrun:
		pod.Spec.NodeName, victims = m.cluster.Schedule(waiting)
	}
	if pod.Spec.NodeName != "" {
		pod.Status.Conditions, f.placed, f.preempts = nil, &pod, append(f.preempts, victims...)
		m.start(&pod)
		m.preempt(victims)
		s.put(&pod)
	} else if !HasNoPlace(s.pods[pod.UID]) || len(f.obstacles) == 0 {
		siblings := s.look().workloadOf(waiting).whole()
		found := m.cluster.ObstacleTo(waiting, uidsOf(siblings.released), uidsOf(siblings.pods))
		found.Filter = cmp.Or(found.Filter, placement.Resources)
		f.meets(obstacle{Obstacle: found})
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: found.String()},
		}
		s.put(&pod)
	}
	return pod.Spec.NodeName != ""
}

func (m *model) preempt(victims []*placement.Resident) {
	for _, victim := range victims {
		if s := m.spaces[victim.Namespace]; s != nil && s.pods[victim.UID] != nil {
			m.stop(planner{Order: &Order{}, Namespace: s.look()}, s.pods[victim.UID])
		}
	}
}

// start has the pod take as long as the quickest of its workload did. One that keeps restarting would do so anywhere.
func (m *model) start(pod *corev1.Pod) {
	if f := m.fates[pod.UID]; isReady(f.Pod) || !hasRestarted(f.Pod) {
		m.readyAt[pod.UID] = m.now
		if m.grain > 0 {
			m.readyAt[pod.UID] = m.began.Add((m.now.Sub(m.began) + f.start + m.grain - 1).Truncate(m.grain))
		}
	}
}

// ripen plays the kubelets.
func (m *model) ripen() {
	for uid, at := range m.readyAt {
		if f := m.fates[uid]; !at.After(m.now) {
			s := m.spaces[f.Pod.Namespace]
			pod := *s.pods[uid]
			pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(m.now)},
			}
			s.put(&pod)
			delete(m.readyAt, uid)
			m.alarms, m.progressed = append(m.alarms, m.now.Add(f.by.workloadOf(f.Pod).Spec().MinReady)), m.now
		}
	}
}

// refuses plays the Eviction API.
func (m *model) refuses(p planner, pod *corev1.Pod) bool {
	live := func(other *corev1.Pod) bool { return isReady(other) && m.spaces[pod.Namespace].pods[other.UID] != nil }
	return p.whyNeverEvicted(pod) != "" || p.pdbWith(pod, func(b *pdb) bool {
		if isReady(pod) {
			return count(b.pods(), live) <= b.health().desired
		}
		return !b.alwaysAllowsUnready() && count(b.pods(), live) < max(1, b.health().desired)
	}) != ""
}

// stop takes no time, and reports whether it leaves the pod's workload short.
func (m *model) stop(p planner, pod *corev1.Pod) (isLoss bool) {
	if m.remove(pod); !IsReleased(pod) {
		m.want(p, pod)
	}
	w, s := p.workloadOf(pod).whole(), m.spaces[pod.Namespace]
	left := count(w.pods, func(other *corev1.Pod) bool { return isReady(other) && s.pods[other.UID] != nil })
	if c := m.courses[w.Owner().UID]; c != nil && isReady(pod) {
		c.lowest, isLoss = min(c.lowest, left), left < c.Usual
	}
	m.progressed = m.now
	return isLoss
}

// patch reports whether it is the pod's release.
func (m *model) patch(p planner, pod, patched *corev1.Pod) (isRelease bool) {
	if m.spaces[pod.Namespace].put(patched); m.cluster != nil && placement.MayObstructItself(pod) {
		// Only a pod's rules can tell it from its replacement by the hash.
		m.cluster.Update(patched)
	}
	if isRelease = !IsReleased(pod) && IsReleased(patched); isRelease {
		m.want(p, pod)
	} else if IsReleased(pod) && !IsReleased(patched) {
		m.unwant(p, pod)
	}
	return isRelease
}
