package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// A Move is one pod leaving its node.
type Move struct {
	// Replacement is the pod as its controller would create it again, with the UID that it has now.
	Replacement *corev1.Pod
	// Released is the old pod while its replacement starts, or nil if it is evicted first.
	Released *corev1.Pod
	// Siblings are all pods of its workload.
	Siblings []types.UID
}

// An Outcome is how a move ends.
type Outcome struct {
	// Node is empty if the replacement has no place while the leaving nodes are there.
	Node string
	// Obstacle is what it meets on its way, if anything.
	Obstacle Obstacle
	// IsLate is whether it starts only after other pods of the leaving nodes have gone too.
	IsLate   bool
	Preempts []*Resident
	// IsContested is whether a pod that found no room could as well have had its place.
	IsContested bool
}

// Play changes the cluster as the moves would. It takes the largest pods first, so that small ones do
// not break up the room for them.
func (c *Cluster) Play(moves []Move) []Outcome {
	before, outcomes := c.Clone(), make([]Outcome, len(moves))
	waiting := c.inOrder(moves)
	for left := len(waiting) + 1; len(waiting) > 0 && len(waiting) < left; {
		left, waiting = len(waiting), slices.DeleteFunc(waiting, func(i int) bool {
			earlier, now := outcomes[i].Obstacle, c.play(moves[i])
			if earlier.Remedy == Eviction {
				now.Obstacle, now.IsLate = earlier, true
			}
			outcomes[i] = now
			// A later move may bring the pod that it has to be near, or take away one that it must avoid.
			return now.Node != "" || now.Obstacle.IsLackOfRoom()
		})
	}
	c.noteContests(before, moves, outcomes)
	return outcomes
}

func (c *Cluster) inOrder(moves []Move) []int {
	order, needs := make([]int, len(moves)), make([]reserve.Room, len(moves))
	for i, m := range moves {
		order[i], needs[i] = i, c.Need(m.Replacement)
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := moves[i].Replacement, moves[j].Replacement
		return cmp.Or(cmp.Compare(scheduling.PodPriority(b), scheduling.PodPriority(a)),
			cmp.Compare(needs[j].Memory, needs[i].Memory), cmp.Compare(needs[j].CPU, needs[i].CPU), cmp.Compare(a.UID, b.UID))
	})
	return order
}

func (m Move) successor() *corev1.Pod {
	successor := *m.Replacement
	successor.UID = successorOf(successor.UID)
	return &successor
}

// play leaves a surged pod where it is, unless its replacement starts or an eviction helps.
func (c *Cluster) play(m Move) (o Outcome) {
	old, successor := m.Replacement.UID, m.successor()
	if m.Released == nil {
		c.remove(old)
	} else if r := c.resident(old); r != nil && !maps.Equal(r.Labels, m.Released.Labels) {
		relabelled := *r
		relabelled.Labels = m.Released.Labels
		c.remove(old)
		c.add(&relabelled)
	}
	if o.Node, o.Preempts = c.Schedule(successor); o.Node == "" {
		if o.Obstacle = c.ObstacleTo(successor, []types.UID{old}, m.Siblings); o.Obstacle.Remedy != Eviction {
			return o
		}
		c.remove(old)
		o.Node, o.Preempts = c.Schedule(successor)
	}
	c.remove(old)
	return o
}

// Schedule puts the pod on a node, in the place of others if it has to and may. The node is empty if there is none.
func (c *Cluster) Schedule(pod *corev1.Pod) (node string, victims []*Resident) {
	if node = c.firstPlace(pod); node == "" {
		node, victims = c.preemption(pod)
	}
	for _, victim := range victims {
		c.remove(victim.UID)
	}
	if node != "" {
		c.add(residentOn(node, pod, c.requestsOf(pod)))
	}
	return node, victims
}

// noteContests allows for the scheduler taking pods in any order. Where they compete for too little room, only
// those are safe that would still fit if they came last.
func (c *Cluster) noteContests(before *Cluster, moves []Move, outcomes []Outcome) {
	var losers []checks
	for i, o := range outcomes {
		if o.Node == "" && o.Obstacle.Filter == Resources {
			losers = append(losers, before.checksOf(moves[i].successor()))
		}
	}
	for i, o := range outcomes {
		couldHaveIt := func(loser checks) bool { return loser.admit(before.host(o.Node)) }
		outcomes[i].IsContested = o.Node != "" && slices.ContainsFunc(losers, couldHaveIt) &&
			c.firstPlace(moves[i].successor()) == ""
	}
}
