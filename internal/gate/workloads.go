package gate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// A Workload is one that a drain has moved, as it stands now.
type Workload struct {
	mark.Moved
	// Wanted is zero if it has been deleted.
	Wanted int
	// Pods are those that its selector picks.
	Pods []*corev1.Pod
}

func (w Workload) own() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool {
		of := plan.WorkloadOf(pod)
		return of.Kind != w.Kind || of.Name != w.Name || !(plan.Policy{}).Moves(pod)
	})
}

// Unready lists its pods that are not Ready, or that will go with the node.
func (w Workload) Unready(node string) []*corev1.Pod {
	return slices.DeleteFunc(w.own(), func(pod *corev1.Pod) bool {
		_, isReady := plan.ReadySince(pod)
		return isReady && pod.Spec.NodeName != node
	})
}

// Lacks counts the Ready pods that it had and still wants, and does not have beyond the node.
func (w Workload) Lacks(node string) int {
	return max(0, min(w.Ready, w.Wanted)-len(w.own())+len(w.Unready(node)))
}

// Seeks is whether a pod that was evicted has no node yet, or is only just starting on one of these.
func (w Workload) Seeks(nodes []string) bool {
	settled := slices.DeleteFunc(w.own(), func(pod *corev1.Pod) bool {
		_, isReady := plan.ReadySince(pod)
		return pod.Spec.NodeName == "" || !isReady && slices.Contains(nodes, pod.Spec.NodeName)
	})
	return len(settled) < min(w.Ready, w.Wanted)
}

// WhyShort is the third gate: a workload has not come back. The cluster is needed if one of its pods has no place.
func (m Machine) WhyShort(w Workload, cluster *placement.Cluster) string {
	lacks := w.Lacks(m.Node.Name)
	if lacks == 0 || m.Disposable.Has(w.Namespace) || w.Surges && m.EvictAfterTimeout {
		return ""
	}
	var after *placement.Cluster
	if cluster != nil {
		cluster = cluster.Clone()
		cluster.Close(m.Node.Name)
		after = cluster.Afterwards(m.renewed()...)
	}
	excused, why := 0, "its controller has not created them all: see its Events"
	for _, pod := range w.Unready(m.Node.Name) {
		if reason := m.whyNotBack(pod, cluster, after); reason != "" {
			why = reason
		} else {
			excused++
		}
	}
	// A StatefulSet may create no further pod until one that is excused has come back.
	if uncreated := max(0, w.Wanted-len(w.own())); excused > 0 && lacks <= excused+uncreated {
		return ""
	}
	return fmt.Sprintf("%s %s/%s lacks %d of its Ready pods: %s", w.Kind, w.Namespace, w.Name, lacks, why)
}

// whyNotBack is empty for a pod that may be lost, or that needs only the node to go.
func (m Machine) whyNotBack(pod *corev1.Pod, now, after *placement.Cluster) string {
	switch name := "pod " + plan.Name(pod); {
	case m.excuses(pod):
		return ""
	case pod.Spec.NodeName == m.Node.Name:
		return name + ": it has come back to this node: delete it once another can run it, or " + dispose
	case !plan.HasNoPlace(pod) || now == nil:
		return name + ": it is not Ready: mend that, or " + dispose
	case len(now.Unread) > 0:
		return whyUnread(now.Unread)
	case now.Where(pod).Closest() == 0:
		return name + ": it has no node, " + plan.ForUnknownCause(pod) + addNode
	}
	if node, _ := after.Schedule(pod); node != "" {
		return ""
	}
	return whyNoNode(pod, placement.Obstacle{Filter: after.Where(pod).Closest()}) + addNode
}
