package gate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// GrantRights is the way out of a read that was refused.
const GrantRights = "run `lifeboat rbac | kubectl apply -f -`"

const addNode = ": add a node that can run it, or " + dispose

// MayStrand is whether the second gate has to know the rest of the cluster. A pod that is surged is safe without it.
func MayStrand(first []plan.Step) bool {
	return slices.ContainsFunc(first, func(p plan.Step) bool {
		return p.NeedsRoom() && (!p.Surges() || placement.MayObstructItself(p.Pod))
	})
}

// WhyStranded is the second gate: the forecast drains of the machines would evict a pod that has nowhere to go.
func WhyStranded(machines []Machine, forecast plan.Forecast) string {
	if len(forecast.Unread) > 0 {
		return whyUnread(forecast.Unread)
	}
	byNode, renewed := map[string]Machine{}, []string{}
	for _, m := range machines {
		byNode[m.Node.Name], renewed = m, append(renewed, m.renewed()...)
	}
	for _, s := range forecast.Strandings(renewed...) {
		if m := byNode[s.Pod.Spec.NodeName]; !m.excuses(s.Pod) && (!s.Surges() || !m.EvictAfterTimeout) {
			return whyNoNode(s.Pod, s.Obstacle) + addNode
		}
	}
	return ""
}

func whyNoNode(pod *corev1.Pod, obstacle placement.Obstacle) string {
	return "pod " + plan.Name(pod) + ": " + obstacle.String() + " leaves it no other node"
}

func whyUnread(kinds []string) string {
	return "lifeboat cannot tell where its pods can run, since it may not list " + strings.Join(kinds, " or ") +
		": " + GrantRights
}

func (m Machine) renewed() []string {
	if m.IsReplacedAfterwards {
		return []string{m.Node.Name}
	}
	return nil
}

// excuses is whether the pod may be lost, or is the first gate's business.
func (m Machine) excuses(pod *corev1.Pod) bool {
	isItsOwn := func(pv *corev1.PersistentVolume) bool { return m.HasNoOtherNode(pv) && mounts(pod, m.claimOf(pv)) }
	return m.isDisposable(pod) || m.isPinned(pod) || slices.ContainsFunc(m.Volumes, isItsOwn)
}

// WhyStillStarting is empty unless a new node has a taint that keeps one of the machine's pods off, and that
// the machine lacks. Such a node is no replacement yet, whatever its condition says.
func (m Machine) WhyStillStarting(taints []corev1.Taint) string {
	foreign := slices.DeleteFunc(slices.Clone(taints), func(taint corev1.Taint) bool {
		return slices.ContainsFunc(m.Node.Spec.Taints, func(own corev1.Taint) bool { return own.MatchTaint(&taint) })
	})
	for _, pod := range m.Moving() {
		if taint := placement.Untolerated(pod, foreign); taint != nil && !m.excuses(pod) {
			return "still has the taint " + taint.Key + ", which pod " + plan.Name(pod) +
				" does not tolerate: see to what should remove it, or tolerate it"
		}
	}
	return ""
}
