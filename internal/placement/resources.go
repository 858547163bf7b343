package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// An amount is in the scheduler's units: thousandths of a processor, and whole ones of all else.
type amount struct {
	name  corev1.ResourceName
	value int64
}

func amountsOf(list corev1.ResourceList) []amount {
	amounts := make([]amount, 0, len(list)+1)
	for name, quantity := range list {
		if name == corev1.ResourceCPU {
			amounts = append(amounts, amount{name, quantity.MilliValue()})
		} else {
			amounts = append(amounts, amount{name, quantity.Value()})
		}
	}
	return amounts
}

// requestsOf has sidecars, overhead, what a resize has yet to give up, and the pod's own place among a node's pods.
func requestsOf(pod *corev1.Pod) []amount {
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{UseStatusResources: true})
	return append(amountsOf(requests), amount{corev1.ResourcePods, 1})
}

// requestsOf takes a replacement to ask for as much as the pod before it, since summing that again is slow.
func (c *Cluster) requestsOf(pod *corev1.Pod) []amount {
	if r := c.residentsByUID[predecessorOf(pod.UID)]; r != nil {
		return r.requests
	}
	return requestsOf(pod)
}

func resourcesCheck(requests []amount) check {
	return check{Resources, func(h *host) bool {
		return !slices.ContainsFunc(requests, func(a amount) bool { return a.value > max(0, h.free[a.name]) })
	}}
}

// plus counts nothing for a resource that is overdrawn.
func plus(room reserve.Room, name corev1.ResourceName, value int64) reserve.Room {
	switch value = max(0, value); name {
	case corev1.ResourceCPU:
		room.CPU += reserve.MilliCPU(value)
	case corev1.ResourceMemory:
		room.Memory += reserve.Bytes(value)
	case corev1.ResourcePods:
		room.Pods += int(value)
	default:
	}
	return room
}

// Need is what the pods ask of the scheduler.
func Need(pods ...*corev1.Pod) reserve.Room { return needOf(pods, requestsOf) }

func needOf(pods []*corev1.Pod, requestsOf func(*corev1.Pod) []amount) (need reserve.Room) {
	for _, pod := range pods {
		for _, a := range requestsOf(pod) {
			need = plus(need, a.name, a.value)
		}
	}
	need.Memory = need.Memory.Up()
	return need
}

// Free sums what is left on the nodes that are Suitable for the pods, and lists those.
func (c *Cluster) Free(pods []*corev1.Pod) (free reserve.Room, nodes []*corev1.Node) {
	isSuitable := Suitable(pods)
	for h := range c.hosts {
		if isSuitable(h.node) {
			nodes = append(nodes, h.node)
			for name, value := range h.free {
				free = plus(free, name, value)
			}
		}
	}
	free.Memory = free.Memory.Down()
	return free, nodes
}

const anyAddress = "0.0.0.0"

type port struct {
	address  string
	protocol corev1.Protocol
	number   int32
}

// portsOf leaves out the init containers that end. The API server has filled in those of a pod on the host's network.
func portsOf(pod *corev1.Pod) (ports []port) {
	note := func(container *corev1.Container) {
		for _, p := range container.Ports {
			if p.HostPort > 0 {
				ports = append(ports, port{cmp.Or(p.HostIP, anyAddress), cmp.Or(p.Protocol, corev1.ProtocolTCP), p.HostPort})
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		c := &pod.Spec.InitContainers[i]
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			note(c)
		}
	}
	for i := range pod.Spec.Containers {
		note(&pod.Spec.Containers[i])
	}
	return ports
}

func (p port) collides(other port) bool {
	return p.number == other.number && p.protocol == other.protocol &&
		(p.address == other.address || p.address == anyAddress || other.address == anyAddress)
}

func portChecks(pod *corev1.Pod) (checks checks) {
	for _, wanted := range portsOf(pod) {
		holdsIt := func(r *Resident) bool { return slices.ContainsFunc(r.ports, wanted.collides) }
		checks = append(checks, check{HostPort, func(h *host) bool { return !slices.ContainsFunc(h.residents, holdsIt) }})
	}
	return checks
}
