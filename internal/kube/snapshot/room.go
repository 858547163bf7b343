package snapshot

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/placement"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

const (
	// sampleSize is how many staying nodes are read before a look at whether that is enough, and how many leaving
	// ones. So a cluster's size costs only if it is full.
	sampleSize = 32
	// podsPerRequest is about how many more pods in a list cost the API server as much as another request.
	podsPerRequest = 10
	// samplesAtOnce leaves most of the client's requests to the drain.
	samplesAtOnce = 4
)

// A Move is nodes that are being emptied.
type Move struct {
	Nodes []string
	// Pods are those that need room elsewhere, as seen at Began. Pods from later on are mostly their replacements.
	Pods  []*corev1.Pod
	Began time.Time
}

// EstimateRoom runs beside drains, none of whose steps depends on it.
func EstimateRoom(ctx context.Context, client *kube.Client, move Move) (placement.Room, error) {
	c := Once(ctx, client)
	defer c.Wait()
	// Timestamps are cut to seconds.
	move.Began = move.Began.Truncate(time.Second)
	var err error
	if move.Pods, err = stillSeeking(ctx, client, move); err != nil || len(move.Pods) == 0 {
		return placement.Room{}, err
	}
	nodes, err := c.Nodes(ctx, c.frozenAt)
	if err != nil {
		return placement.Room{}, err
	}
	if sample, staying := sampleOf(nodes, move); c.isWorthSampling(ctx, len(sample)+len(move.Nodes), len(nodes), move) {
		some := newCensus(sample)
		lists, err := parallel.Map(sample, samplesAtOnce, func(node *corev1.Node) ([]*corev1.Pod, error) {
			return client.PodsOn(ctx, node.Name)
		})
		if err != nil {
			return placement.Room{}, err
		}
		for _, pod := range slices.Concat(lists...) {
			some.count(pod)
		}
		if room, err := c.roomIn(ctx, some, move); err != nil || len(room.Unplaced) == 0 {
			room.Nodes = staying
			return room, err
		}
	}
	all, err := c.census(ctx, c.frozenAt)
	if err != nil {
		return placement.Room{}, err
	}
	return c.roomIn(ctx, all, move)
}

func replacementsOf(pods []*corev1.Pod) (replacements []*corev1.Pod) {
	for _, pod := range pods {
		replacements = append(replacements, plan.ReplacementOf(pod, ""))
	}
	return replacements
}

// sampleOf takes the newest of the nodes that stay, which tend to be the emptiest, and counts them all.
func sampleOf(nodes []*corev1.Node, move Move) (sample []*corev1.Node, staying int) {
	isSuitable, leaving := placement.Suitable(replacementsOf(move.Pods)), 0
	for _, node := range slices.SortedStableFunc(slices.Values(nodes), func(a, b *corev1.Node) int {
		return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
	}) {
		var seen *int
		switch {
		case slices.Contains(move.Nodes, node.Name):
			continue
		case mark.StageOf(node) != "":
			seen = &leaving
		case isSuitable(node):
			seen = &staying
		default:
			continue
		}
		if *seen++; *seen <= sampleSize {
			sample = append(sample, node)
		}
	}
	return sample, staying
}

// isWorthSampling is false where a pod's place depends on pods anywhere. And where half of the nodes would be read
// anyway, or the cluster has few pods, one list costs less, and is large enough to be compressed.
func (c *Cache) isWorthSampling(ctx context.Context, reads, nodes int, move Move) bool {
	dependsOnOthers := func(pod *corev1.Pod) bool { return len(placement.Selectors(pod)) > 0 }
	return !slices.ContainsFunc(move.Pods, dependsOnOthers) && 2*reads < nodes &&
		!c.Client.HasAtMostPods(ctx, podsPerRequest*reads)
}

func (c *Cache) roomIn(ctx context.Context, counted *census, move Move) (placement.Room, error) {
	objects := counted.Objects
	objects.Residents = slices.DeleteFunc(slices.Clone(objects.Residents), func(r *placement.Resident) bool {
		return !r.CreationTimestamp.Time.Before(move.Began)
	})
	cluster, err := c.Complete(ctx, objects, move.Pods, c.frozenAt)
	if err != nil {
		return placement.Room{}, err
	}
	return cluster.MakeWay(move.Nodes, replacementsOf(move.Pods), counted.rivalsOf(move.Nodes, move.Began)), nil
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
