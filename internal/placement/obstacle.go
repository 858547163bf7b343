package placement

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A Remedy is what would give a replacement a place.
type Remedy int

const (
	// AnotherNode is needed, or room on one. Evicting the old pod would achieve nothing.
	AnotherNode Remedy = iota
	// Eviction is called for: the old pod is in its way, or its workload is on every node.
	Eviction
	// NodeDeletion is what a spread constraint needs, which counts a cordoned node for as long as that exists.
	NodeDeletion
)

// An Obstacle is why a replacement has no place. It is zero if it has one.
type Obstacle struct {
	Filter Filter
	Remedy Remedy
}

// ObstacleTo asks what evicting the old pods would achieve for a replacement. The siblings are all of its workload's.
func (c *Cluster) ObstacleTo(replacement *corev1.Pod, old, siblings []types.UID) Obstacle {
	answer := c.Where(replacement)
	closest := answer.Closest()
	if closest == 0 || !MayObstructItself(replacement) && closest <= Taint {
		return Obstacle{Filter: closest}
	}
	// freed is the first of the given filters that kept the replacement off a node where it now fits.
	freed := func(changed *Cluster, among Filter) (filter Filter) {
		for node, refusal := range changed.Where(replacement) {
			if refusal == 0 {
				filter = max(filter, (answer[node] & among).first())
			}
		}
		return filter
	}
	const all, exclusion, attraction = ^Filter(0), HostPort | AntiAffinity | OthersAntiAffinity, Affinity | ResourceClaim
	if filter := freed(c.without(old), all); filter != 0 {
		return Obstacle{Filter: filter, Remedy: Eviction}
	}
	// With a replica on every node, a drain for maintenance must still be possible. The pod returns with the node.
	if filter := freed(c.without(siblings), exclusion); filter != 0 {
		return Obstacle{Filter: filter, Remedy: Eviction}
	}
	// Pods that must be together can start elsewhere only once the last has gone.
	if filter := freed(c.without(c.podsThatLeave()), attraction); filter != 0 {
		return Obstacle{Filter: filter, Remedy: Eviction}
	}
	if filter := freed(c.Afterwards(), Spread); filter != 0 {
		return Obstacle{Filter: filter, Remedy: NodeDeletion}
	}
	return Obstacle{Filter: closest}
}

func (c *Cluster) podsThatLeave() (pods []types.UID) {
	for h := range c.hosts {
		for _, r := range h.residents {
			if h.isLeaving && !r.comesWithNode {
				pods = append(pods, r.UID)
			}
		}
	}
	return pods
}

// IsLackOfRoom is whether it takes only another node that the pod selects and tolerates.
func (o Obstacle) IsLackOfRoom() bool {
	return o.Filter&(Leaving|NodeAffinity|Unschedulable|Taint|Resources) != 0
}

// String names the filter as the subject of a sentence about the pod.
func (o Obstacle) String() string {
	if o.Remedy == Eviction && o.Filter&(AntiAffinity|OthersAntiAffinity) != 0 {
		return "its own anti-affinity"
	}
	if o.Remedy == Eviction && o.Filter == Affinity {
		return "its own pod affinity"
	}
	return filterNames[o.Filter]
}

var filterNames = map[Filter]string{
	Leaving: "the lack of another node", NodeAffinity: "its node selector or affinity", Unschedulable: "a cordon",
	Taint: "a taint", VolumeAffinity: "its volume's node affinity", ResourceClaim: "its ResourceClaim",
	VolumeInUse: "a volume that is in use", HostPort: "its host port", AntiAffinity: "its anti-affinity to other pods",
	OthersAntiAffinity: "another pod's anti-affinity", Affinity: "its pod affinity", Spread: "a spread constraint",
	VolumeLimit: "the nodes' limit on volumes", Resources: "the lack of room",
}
