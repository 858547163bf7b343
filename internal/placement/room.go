package placement

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// Room is how the pods of some leaving nodes compare with the room for them.
type Room struct {
	Need, Free reserve.Room
	// Nodes counts those that stay and could run one of the pods. Free is the sum over NodesRead of them.
	Nodes, NodesRead int
	Rivals           int
	// Unplaced names the pods that no node takes.
	Unplaced []string
}

// Warning is empty if every pod has a place.
func (r Room) Warning() string {
	if len(r.Unplaced) == 0 {
		return ""
	}
	return fmt.Sprintf("%d of the %d pods will not fit on the remaining nodes, %s among them",
		len(r.Unplaced), r.Need.Pods, r.Unplaced[0])
}

// MakeWay closes the nodes and moves their rivals, which are the pods of other leaving nodes. It says what that leaves
// for the nodes' own pods. It takes all as their controllers would create them again, with the UIDs that they have now.
func (c *Cluster) MakeWay(nodes []string, pods, rivals []*corev1.Pod) Room {
	for _, node := range nodes {
		c.Close(node)
	}
	free, staying := c.Free(pods)
	rivals = slices.DeleteFunc(slices.Clone(rivals), func(rival *corev1.Pod) bool {
		return !slices.ContainsFunc(staying, Suitable([]*corev1.Pod{rival}))
	})
	room := Room{
		Need: needOf(pods, c.requestsOf), Free: free, Nodes: len(staying), NodesRead: len(staying), Rivals: len(rivals),
	}
	c.move(rivals)
	tried := c.Clone()
	for _, pod := range tried.move(pods) {
		if tried.ObstacleTo(pod, nil, nil).Remedy != NodeDeletion {
			room.Unplaced = append(room.Unplaced, pod.Namespace+"/"+pod.Name)
		}
	}
	return room
}

// move evicts the pods, and returns those whose successors find no place.
func (c *Cluster) move(pods []*corev1.Pod) []*corev1.Pod {
	waiting := slices.Clone(pods)
	c.SortForScheduling(waiting)
	for _, pod := range waiting {
		c.Remove(pod.UID)
	}
	// A later pod may be the one that an earlier has to be near.
	for left := len(waiting) + 1; len(waiting) < left; {
		left, waiting = len(waiting), slices.DeleteFunc(waiting, func(pod *corev1.Pod) bool {
			node, _ := c.Schedule(pod)
			return node != ""
		})
	}
	return waiting
}

// SortForScheduling puts the largest pods of each priority first, so that small ones do not break up the room for them.
func (c *Cluster) SortForScheduling(pods []*corev1.Pod) {
	needs := make(map[*corev1.Pod]reserve.Room, len(pods))
	for _, pod := range pods {
		needs[pod] = needOf([]*corev1.Pod{pod}, c.requestsOf)
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(scheduling.PodPriority(b), scheduling.PodPriority(a)),
			cmp.Compare(needs[b].Memory, needs[a].Memory), cmp.Compare(needs[b].CPU, needs[a].CPU), cmp.Compare(a.UID, b.UID))
	})
}

// Schedule puts the pod on a node, in the place of others if it has to and may. The node is empty if there is none.
func (c *Cluster) Schedule(pod *corev1.Pod) (node string, victims []*Resident) {
	if node = c.firstPlace(pod); node == "" {
		node, victims = c.preemption(pod)
	}
	for _, victim := range victims {
		c.Remove(victim.UID)
	}
	if node != "" {
		c.add(residentOn(node, pod, c.requestsOf(pod)))
	}
	return node, victims
}
