// Package room estimates whether the pods of leaving nodes will fit on those that stay.
// It writes nothing, and no step of a drain depends on it.
package room

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
	"github.com/lifeboat-k8s/lifeboat/internal/reserve"
)

// wave is how many nodes are read before a look at whether that is enough.
// So a cluster's size costs only if it is full.
const wave = 32

// podsPerRequest is about how many more pods in a list cost the API server as much as another request.
const podsPerRequest = 10

// A Move is nodes that are being emptied.
type Move struct {
	Nodes []string
	// Pods are those that need room elsewhere, as seen at Began. Pods from later on are mostly their replacements.
	Pods  []*corev1.Pod
	Began time.Time
}

// A Forecast is how a move compares with the room for it.
type Forecast struct {
	Need, Free reserve.Room
	// Nodes counts those that stay and could run one of the pods. Free is the sum over the first NodesRead of them.
	Nodes, NodesRead int
	// Rivals counts the pods of other leaving nodes, which were given room first.
	Rivals int
	// Unplaced names the pods that no node has room for.
	Unplaced []string
}

// Warning is empty if every pod has a place.
func (f Forecast) Warning() string {
	if len(f.Unplaced) == 0 {
		return ""
	}
	return fmt.Sprintf("%d of the %d pods will not fit on the remaining nodes, %s among them",
		len(f.Unplaced), f.Need.Pods, f.Unplaced[0])
}

// Compare reads the newest nodes first, which tend to be the emptiest.
func Compare(ctx context.Context, client *kube.Client, move Move) (Forecast, error) {
	// Timestamps are cut to seconds.
	move.Began = move.Began.Truncate(time.Second)
	var err error
	if move.Pods, err = stillSeeking(ctx, client, move); err != nil {
		return Forecast{}, err
	}
	forecast := Forecast{Need: Need(move.Pods)}
	if len(move.Pods) == 0 {
		return forecast, nil
	}
	seekers := seekersOf(move.Pods)
	staying, leaving, all, err := sortNodes(ctx, client, move, seekers)
	if err != nil {
		return Forecast{}, err
	}
	leaving = leaving[:min(len(leaving), wave)]
	pods := newCensus(client, move.Began, staying, leaving)
	// Where half of the nodes would be read anyway, or the cluster has few pods, one list costs less, and is large
	// enough to be compressed.
	reads := len(move.Nodes) + len(leaving) + min(len(staying), wave)
	if 2*reads >= all || client.HasAtMostPods(ctx, podsPerRequest*reads) {
		err = pods.countAll(ctx)
	} else {
		err = pods.countOn(ctx, leaving)
	}
	if err != nil {
		return Forecast{}, err
	}
	rivals := slices.DeleteFunc(seekersOf(pods.rivals), func(s seeker) bool {
		return !slices.ContainsFunc(staying, s.mayRunOn)
	})
	forecast.Nodes, forecast.Rivals = len(staying), len(rivals)

	for nodes := range slices.Chunk(staying, wave) {
		if err := pods.countOn(ctx, nodes); err != nil {
			return Forecast{}, err
		}
		hosts := make([]host, len(nodes))
		for i, node := range nodes {
			hosts[i] = pods.hosts[node.Name]
			forecast.Free = plus(forecast.Free, hosts[i].free)
		}
		forecast.NodesRead += len(nodes)
		rivals = place(rivals, hosts)
		if seekers = place(seekers, hosts); len(seekers) == 0 {
			break
		}
	}
	forecast.Free.Memory = forecast.Free.Memory.Down()
	for _, s := range seekers {
		forecast.Unplaced = append(forecast.Unplaced, s.pod.Namespace+"/"+s.pod.Name)
	}
	return forecast, nil
}

// stillSeeking leaves out the released pods whose replacements have taken their room already.
func stillSeeking(ctx context.Context, client *kube.Client, move Move) ([]*corev1.Pod, error) {
	isReleased := func(pod *corev1.Pod) bool { return plan.ReleasedBefore(pod, move.Began) }
	seeking := slices.DeleteFunc(slices.Clone(move.Pods), isReleased)
	if len(seeking) == len(move.Pods) {
		return seeking, nil
	}
	unscheduled, err := client.PodsOn(ctx, "")
	for _, released := range move.Pods {
		i := slices.IndexFunc(unscheduled, func(pod *corev1.Pod) bool { return plan.MayReplace(pod, released) })
		if i >= 0 && isReleased(released) {
			seeking, unscheduled = append(seeking, released), slices.Delete(unscheduled, i, i+1)
		}
	}
	return seeking, err
}

// sortNodes finds the nodes that could take a seeker, and those that other drains are emptying.
func sortNodes(
	ctx context.Context, client *kube.Client, move Move, seekers []seeker,
) (staying, leaving []*corev1.Node, all int, err error) {
	err = client.EachNode(ctx, kube.AllNodes, func(node *corev1.Node) {
		switch all++; {
		case slices.Contains(move.Nodes, node.Name):
		case node.Labels[mark.Leaving] != "":
			leaving = append(leaving, essentials(node))
		case !node.Spec.Unschedulable && kube.IsReady(node) &&
			slices.ContainsFunc(seekers, func(s seeker) bool { return s.mayRunOn(node) }):
			staying = append(staying, essentials(node))
		}
	})
	slices.SortStableFunc(staying, func(a, b *corev1.Node) int {
		return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
	})
	return staying, leaving, all, err
}

// essentials leave out the lists of images and field managers, which are most of a Node.
func essentials(node *corev1.Node) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels, CreationTimestamp: node.CreationTimestamp},
		Spec:       node.Spec, Status: corev1.NodeStatus{Allocatable: node.Status.Allocatable},
	}
}
