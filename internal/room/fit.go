package room

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelpers "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// requestsOf includes the pod's own place among those that a node allows.
func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	requests := resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}

// plus counts nothing for a resource that is overdrawn.
func plus(room reserve.Room, list corev1.ResourceList) reserve.Room {
	room.CPU += reserve.MilliCPU(max(0, list.Cpu().MilliValue()))
	room.Memory += reserve.Bytes(max(0, list.Memory().Value()))
	room.Pods += int(max(0, list.Pods().Value()))
	return room
}

// Need is what the pods ask of the scheduler.
func Need(pods []*corev1.Pod) reserve.Room {
	var need reserve.Room
	for _, pod := range pods {
		need = plus(need, requestsOf(pod))
	}
	need.Memory = need.Memory.Up()
	return need
}

// A seeker is a pod that needs a new node.
type seeker struct {
	pod      *corev1.Pod
	requests corev1.ResourceList
	affinity nodeaffinity.RequiredNodeAffinity
	// host is nil until it has been placed.
	host *host
}

// seekersOf puts the largest first, so that small ones do not break up the room for them.
func seekersOf(pods []*corev1.Pod) []seeker {
	seekers := make([]seeker, len(pods))
	for i, pod := range pods {
		seekers[i] = seeker{pod: pod, requests: requestsOf(pod), affinity: nodeaffinity.GetRequiredNodeAffinity(pod)}
	}
	slices.SortFunc(seekers, func(a, b seeker) int {
		return cmp.Or(b.requests.Memory().Cmp(*a.requests.Memory()),
			b.requests.Cpu().Cmp(*a.requests.Cpu()), cmp.Compare(a.pod.Name, b.pod.Name))
	})
	return seekers
}

// mayRunOn goes by selectors, node affinity and taints.
func (s seeker) mayRunOn(node *corev1.Node) bool {
	// The scheduler too takes a term that it cannot parse for no match.
	matches, _ := s.affinity.Match(node)
	return matches && plan.Tolerates(s.pod, node)
}

// A host is a node that stays, and what it has left.
type host struct {
	node *corev1.Node
	free corev1.ResourceList
}

func newHost(node *corev1.Node) host {
	h := host{node: node, free: corev1.ResourceList{}}
	maps.Copy(h.free, node.Status.Allocatable)
	return h
}

func (h host) subtract(requests corev1.ResourceList) { h.change(requests, (*resource.Quantity).Sub) }

func (h host) change(requests corev1.ResourceList, by func(*resource.Quantity, resource.Quantity)) {
	for name, amount := range requests {
		left := h.free[name].DeepCopy()
		by(&left, amount)
		h.free[name] = left
	}
}

func (h host) takes(s seeker) bool {
	for name, amount := range s.requests {
		if !amount.IsZero() && amount.Cmp(h.free[name]) > 0 {
			return false
		}
	}
	return s.mayRunOn(h.node)
}

// place gives each seeker to the first host that takes it, and returns those that none does.
func place(seekers []seeker, hosts []host) []seeker {
	var unplaced []seeker
	for i, s := range seekers {
		if seekers[i].host = s.firstOf(hosts); seekers[i].host != nil {
			seekers[i].host.subtract(s.requests)
		} else {
			unplaced = append(unplaced, s)
		}
	}
	return unplaced
}

// firstOf is nil if no host takes the seeker.
func (s seeker) firstOf(hosts []host) *host {
	if i := slices.IndexFunc(hosts, func(h host) bool { return h.takes(s) }); i >= 0 {
		return &hosts[i]
	}
	return nil
}
