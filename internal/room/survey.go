package room

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// Survey names the pods whose replacements may find no room, if their node goes and all others stay. It makes no call.
func Survey(nodes []*corev1.Node, podsByNode map[string][]*corev1.Pod) sets.Set[string] {
	var hosts []host
	for _, node := range nodes {
		if node.Spec.Unschedulable || !kube.IsReady(node) {
			continue
		}
		h := newHost(node)
		for _, pod := range podsByNode[node.Name] {
			if !plan.IsFinished(pod) {
				h.subtract(requestsOf(pod))
			}
		}
		hosts = append(hosts, h)
	}
	// With the emptiest first, most searches end at once.
	slices.SortStableFunc(hosts, func(a, b host) int { return b.free.Memory().Cmp(*a.free.Memory()) })
	noRoom := sets.New[string]()
	for node, pods := range podsByNode {
		others := slices.DeleteFunc(slices.Clone(hosts), func(h host) bool { return h.node.Name == node })
		// A released pod's replacement has taken its room already.
		moving := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
			return !(plan.Policy{}).NeedsRoom(pod) || plan.IsReleased(pod)
		})
		for _, s := range atRisk(seekersOf(moving), others) {
			noRoom.Insert(plan.Name(s.pod))
		}
	}
	return noRoom
}

// atRisk leaves the hosts as it found them. Where pods compete for too little room, the scheduler may take them in any
// order. So only those are safe that would still fit if they came last.
func atRisk(seekers []seeker, hosts []host) []seeker {
	unplaced := place(seekers, hosts)
	var crowded []seeker
	for _, s := range seekers {
		if len(unplaced) > 0 && s.host != nil && s.firstOf(hosts) == nil {
			crowded = append(crowded, s)
		}
	}
	for _, s := range seekers {
		if s.host != nil {
			s.host.change(s.requests, (*resource.Quantity).Add)
		}
	}
	isContested := func(s seeker) bool { return slices.ContainsFunc(unplaced, s.host.takes) }
	return append(slices.DeleteFunc(crowded, func(s seeker) bool { return !isContested(s) }), unplaced...)
}
