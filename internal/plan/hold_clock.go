package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// HoldEnds is the end of a pod's hold, or of the time that it has if its node's machine goes before that.
func HoldEnds(pod *corev1.Pod, node *corev1.Node, now time.Time) time.Time {
	return Order{Terms: mark.TermsOf(node, now), other: otherDrainerOf(node, now)}.holdEnds(pod)
}

func (o Order) holdEnds(pod *corev1.Pod) time.Time {
	if ends := HoldOf(pod).Ends; !ends.IsZero() {
		return terms.Earlier(ends, o.holdLimit(pod))
	}
	return time.Time{}
}

// holdLimit leaves the drainer one more try, and the pod its time to stop. It is zero if no deadline comes.
func (o Order) holdLimit(pod *corev1.Pod) time.Time {
	if o.Notices = slices.Concat(o.Notices, o.other.deadlines); !o.machineGoes() {
		return time.Time{}
	}
	return o.ForcedAt(pod).Add(-longestRetry)
}

// newHold has a whole surge timeout from now, where there is that much time.
func (p planner) newHold(pod *corev1.Pod) Hold {
	return Hold{p.now, terms.Earlier(p.now.Add(p.SurgeTimeout), p.holdLimit(pod))}
}

// withNewHold is the pod itself unless it is held.
func (p planner) withNewHold(pod *corev1.Pod) *corev1.Pod {
	if !isHeld(pod, p.now) {
		return pod
	}
	return p.newHold(pod).On(pod)
}

// retime keeps the hold of a pod that has nothing else to do from running out before its turn, and from outlasting
// a deadline or the start of a pause. If no drain does this, the hold ends as it stands.
func (p planner) retime(pod *corev1.Pod, step Step) Step {
	if step.Verb != Wait && step.Verb != Blocked || !isHeld(pod, p.now) {
		return step
	}
	stored := HoldOf(pod)
	wanted := Hold{stored.Began, p.holdEnds(pod)}
	if p.Paused {
		wanted.Ends = p.now
	} else if step.awaitsTurn && stored.Ends.Sub(p.now) < p.SurgeTimeout/2 {
		wanted = p.newHold(pod)
	}
	if wanted.Ends.Unix() != stored.Ends.Unix() {
		step.Verb, step.Patches = Retime, only(wanted.On(pod))
	}
	return step
}
