package plan

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// A Verdict is the worst that a drain does to a workload. A greater one is worse.
type Verdict int

// The verdicts.
const (
	Safe   Verdict = iota // it keeps all its Ready pods
	Dips                  // it has fewer for a while
	Outage                // it has none for a while
	Blocks                // a budget or a request to wait holds a pod until its time is up
)

// VerdictNames are in that order. They are part of audit's JSON.
var VerdictNames = []string{"safe", "dips", "outage", "blocks"}

func (v Verdict) String() string { return VerdictNames[v] }

// MarshalText implements encoding.TextMarshaler.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// A Finding is what one node's going would do to one workload, and why.
type Finding struct {
	Standing
	// Pod is one of those on the node.
	Pod        *corev1.Pod
	Verdict    Verdict
	Hindrances []Hindrance
	Vetoes     []Veto
	// HasBudget is whether a PodDisruptionBudget covers the pod, and Surges whether its replacement comes first.
	HasBudget, Surges bool
}

// Judge plays one node's drain. Where that is up to the scheduler, it takes the worse course for each workload.
func Judge(drainer Drainer, s Snapshot, order Order, around Surroundings, now time.Time) (found []Finding, _ error) {
	orders := begun([]Order{order}, now)
	steps, err := Begin([]Snapshot{s}, orders, now)
	play := func(outrun []*fate) *model {
		closed := around
		if around.Cluster != nil {
			closed.Cluster = around.Cluster.Clone()
			closed.Cluster.Close(order.Node)
		}
		m := newModel(steps, orders, closed, now)
		for _, f := range outrun {
			m.fates[f.Pod.UID].isOutrun = true
		}
		m.drainer, m.isUnlucky = drainer, true
		return m.play()
	}
	m := play(nil)
	if outrun := m.contested(around.Cluster); len(outrun) > 0 {
		for workload, worse := range play(outrun).courses {
			if worse.verdict() > m.courses[workload].verdict() {
				m.courses[workload] = worse
			}
		}
	}
	for _, step := range steps {
		if c := m.courses[step.Workload]; c != nil && c.fates[0].Pod == step.Pod &&
			!step.by.workloadOf(step.Pod).hasScaledDown(step.Pod) {
			found = append(found, c.finding())
		}
	}
	return found, err
}

// contested are the fates whose room a pod that found none could as well have had, and that have no other.
func (m *model) contested(before *placement.Cluster) (outrun []*fate) {
	var winners []*fate
	var losers []*corev1.Pod
	for _, c := range m.courses {
		for _, f := range c.fates {
			if f.placed != nil {
				winners = append(winners, f)
			} else if slices.ContainsFunc(f.obstacles, func(o obstacle) bool { return o.Filter == placement.Resources }) {
				losers = append(losers, f.replacement())
			}
		}
	}
	return slices.DeleteFunc(winners, func(f *fate) bool {
		couldHaveIt := func(loser *corev1.Pod) bool { return before.Admits(f.placed.Spec.NodeName, loser) }
		return !slices.ContainsFunc(losers, couldHaveIt) || m.cluster.Where(f.replacement()).Closest() == 0
	})
}

// wasBlocked is whether a budget or the pod's own request kept it until its time was up, or for good.
func (f *fate) wasBlocked() bool {
	return f.end.Pod == nil && f.isRefused || f.end.Forced && (f.isRefused || f.end.by.whyAwait(f.end.Pod) != "")
}

func (c *course) verdict() Verdict {
	switch {
	case slices.ContainsFunc(c.fates, (*fate).wasBlocked):
		return Blocks
	case c.lowest == c.Usual:
		return Safe
	case c.lowest > 0:
		return Dips
	}
	return Outage
}

func (c *course) finding() Finding {
	one := c.fates[max(0, slices.IndexFunc(c.fates, func(f *fate) bool { return isReady(f.Pod) }))]
	found := Finding{Standing: c.Standing, Pod: one.Pod, Verdict: c.verdict(), HasBudget: len(one.by.pdbsOf(one.Pod)) > 0}
	found.Surges = one.Surges()
	for _, f := range c.fates {
		found.Hindrances = append(found.Hindrances, f.hindrances(found.Verdict)...)
		found.Vetoes = append(found.Vetoes, f.by.vetoes(f.Pod)...)
	}
	found.Hindrances = slices.DeleteFunc(append(found.Hindrances, c.tightBudget(one)),
		func(h Hindrance) bool { return h.Kind == "" })
	return found
}

// hindrances may have zero ones among them.
func (f *fate) hindrances(verdict Verdict) (all []Hindrance) {
	p, pod := *f.by, f.Pod
	note := func(holds bool, h Hindrance) {
		if holds {
			all = append(all, h)
		}
	}
	request := waitRequest(pod, p.ForcedAt(pod))
	note(request != "" && f.wasBlocked(), Hindrance{AsksToWait, p.whyWait(pod, p.now), request})
	note(true, p.budgetFault(pod))
	note(!IsReleased(pod), p.surgeHindrance(pod))
	for _, o := range f.obstacles {
		note(verdict != Safe && !p.isPinned(pod) && (f.placed == nil || f.isLoss), o.hindrance())
	}
	note(len(f.preempts) > 0, hinder(Preempts, f.whyPreempts()))
	comesBack := toleratesCordon(pod) && toleratesSeal(pod)
	note(comesBack && f.Surges(),
		hinder(IgnoresCordon, "it tolerates every taint, so its replacement can land on the leaving node"))
	if name := p.pdbWith(pod, func(*pdb) bool { return !isReady(pod) && f.isRefused }); name != "" {
		note(true, Hindrance{BudgetHoldsUnwell, "it is not Ready, and budget " + name + " does not let it go", name})
	}
	if f.end.Forced && f.isLoss && len(f.obstacles) == 0 && !comesBack && (f.wasReleased || f.kept.KeepsReady) {
		const format = "it takes %s to become Ready, and after a notice of %s it is stopped in %s"
		notice, left := p.Notices.Deadline().Sub(p.now), p.ForcedAt(pod).Sub(p.now)
		note(f.start > 0, hinder(SlowStart, fmt.Sprintf(format, f.start, notice, left)))
	}
	return all
}

// tightBudget takes a Ready pod, if the workload has one on the node.
func (c *course) tightBudget(one *fate) Hindrance {
	pdbs := one.by.pdbsOf(one.Pod)
	if len(pdbs) == 0 || !isReady(one.Pod) || one.by.whyNeverEvicted(one.Pod) != "" {
		return Hindrance{}
	}
	spare, isRefused := pdbs[0].spare(), false
	for _, f := range c.fates {
		if isRefused = isRefused || f.isRefused; !isReady(f.Pod) && !f.isRefused && !hasRestarted(f.Pod) {
			spare++
		}
	}
	var what string
	switch {
	case spare < 0:
		what = "asks for more healthy pods than there are, so not even a surge lets one go"
	case spare == 0 && isRefused:
		what = "allows no eviction"
	case spare == 0:
		what = "allows no eviction without a surge, so it blocks kubectl drain, cluster-autoscaler and Karpenter"
	case isRefused:
		what = "lets no further pod go while the successors of the first are not Ready"
	default:
		return Hindrance{}
	}
	return Hindrance{TightBudget, "budget " + pdbs[0].Name + " " + what, pdbs[0].Name}
}
