package plan

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// Surroundings are what a drain does not read, since it finds out by trying. The zero value has room for everything.
type Surroundings struct {
	Cluster *placement.Cluster
	// Rivals are the pods of other leaving nodes, which get room first.
	Rivals []*corev1.Pod
	Quotas []corev1.ResourceQuota
}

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

// RoomFor needs nothing of the pods' workloads. It takes each to be evicted.
func (s Surroundings) RoomFor(nodes []string, pods []*corev1.Pod) Room {
	_, _, room := s.play(nodes, evictions(pods))
	return room
}

func evictions(pods []*corev1.Pod) (moves []placement.Move) {
	for _, pod := range pods {
		moves = append(moves, placement.Move{Replacement: ReplacementOf(pod, "")})
	}
	return moves
}

// ReplacementOf is what the pod's controller would create in its place. Its template may name a node.
func ReplacementOf(pod *corev1.Pod, node string) *corev1.Pod {
	replacement := *pod
	replacement.Labels, replacement.Spec.NodeName, replacement.Status = labelsBeforeRelease(pod), node, corev1.PodStatus{}
	return &replacement
}

// play also returns the cluster as the moves leave it.
func (s Surroundings) play(nodes []string, moves []placement.Move) (*placement.Cluster, []placement.Outcome, Room) {
	cluster, pods := s.Cluster.Clone(), make([]*corev1.Pod, len(moves))
	for _, node := range nodes {
		cluster.Close(node)
	}
	for i, m := range moves {
		pods[i] = m.Replacement
	}
	free, staying := cluster.Free(pods)
	rivals := slices.DeleteFunc(evictions(s.Rivals), func(m placement.Move) bool {
		return !slices.ContainsFunc(staying, placement.Suitable([]*corev1.Pod{m.Replacement}))
	})
	room := Room{
		Need: cluster.Need(pods...), Free: free, Nodes: len(staying), NodesRead: len(staying), Rivals: len(rivals),
	}
	cluster.Play(rivals)
	outcomes := cluster.Play(moves)
	for i, o := range outcomes {
		if o.Node == "" && o.Obstacle.Remedy != placement.NodeDeletion {
			room.Unplaced = append(room.Unplaced, Name(pods[i]))
		}
	}
	return cluster, outcomes, room
}

// A prospect is what awaits a pod's replacement.
type prospect struct {
	obstacle obstacle
	// hasNoPlace is whether it cannot start while the node is there, and isStranded whether it cannot
	// before its last sibling has gone. With isContested, another pod may take its room.
	hasNoPlace, isStranded, isContested bool
	preempts                            []*placement.Resident
}

// foreseePlaces fills in the pods' prospects.
func (f *Forecast) foreseePlaces(around Surroundings, nodes []string) {
	var moves []placement.Move
	var moving []*Planned
	for i := range f.Pods {
		if planned := &f.Pods[i]; planned.seeksPlace() {
			moves, moving = append(moves, planned.move()), append(moving, planned)
		}
	}
	var outcomes []placement.Outcome
	f.cluster, outcomes, f.Room = around.play(nodes, moves)
	// Siblings that attract each other can start elsewhere only once the last has gone.
	together := map[types.UID]bool{}
	for i, o := range outcomes {
		together[moving[i].Workload] = together[moving[i].Workload] ||
			o.IsLate && obstacle{Obstacle: o.Obstacle}.needsSiblingsGone()
	}
	for i, o := range outcomes {
		moving[i].prospect = prospect{
			obstacle: obstacle{Obstacle: o.Obstacle}, hasNoPlace: o.Node == "", isContested: o.IsContested,
			isStranded: o.Node == "" || o.IsLate || together[moving[i].Workload], preempts: o.Preempts,
		}
	}
}

// seeksPlace is false for a released pod whose replacement has taken its room already.
func (p Planned) seeksPlace() bool {
	waits := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }
	return p.NeedsRoom() && (!IsReleased(p.Pod) || slices.ContainsFunc(p.planner.workloadOf(p.Pod).owned, waits))
}

func (p Planned) replacement() *corev1.Pod {
	return ReplacementOf(p.Pod, p.planner.workloadOf(p.Pod).templateOf(p.Pod).Spec.NodeName)
}

func (p Planned) move() placement.Move {
	m := placement.Move{Replacement: p.replacement(), Siblings: uidsOf(p.planner.workloadOf(p.Pod).whole().pods)}
	if p.Surges() {
		// Only a pod's rules can tell it from its replacement by the hash.
		if m.Released = p.Pod; placement.MayObstructItself(p.Pod) && !p.planner.needsHash(p.Pod) {
			m.Released = withoutHash(p.Pod)
		}
	}
	return m
}

// Surges is whether the pod's replacement is asked for before the pod is stopped.
func (p Planned) Surges() bool { return IsReleased(p.Pod) || p.planner.canSurge(p.Pod) }

// A Stranding is a pod that would be evicted, and then find no place.
type Stranding struct {
	Planned
	Obstacle placement.Obstacle
}

// Strandings go by the cluster once the leaving nodes have gone, and those that are named have been renewed.
// A pod that asks to wait may never need a place.
func (f Forecast) Strandings(renewed ...string) (found []Stranding) {
	if f.cluster == nil {
		return nil
	}
	after := f.cluster.Afterwards(renewed...)
	for _, p := range f.Pods {
		isEvicted := !p.Surges() || p.obstacle.Remedy == placement.Eviction
		if !p.hasNoPlace || !isEvicted || p.Decision.Action == ToAwait {
			continue
		}
		replacement := p.replacement()
		if node, _ := after.Schedule(replacement); node == "" {
			found = append(found, Stranding{p, placement.Obstacle{Filter: after.Where(replacement).Closest()}})
		}
	}
	return found
}
