package room

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// readsAtOnce leaves most of the client's requests to the drain.
const readsAtOnce = 4

// A census takes each pod's requests from its host. It keeps only the rivals, the pods of other leaving nodes.
type census struct {
	client  *kube.Client
	began   time.Time
	leaving sets.Set[string]
	// complete is whether every pod of the cluster has been counted.
	complete bool

	mu     sync.Mutex
	hosts  map[string]host
	rivals []*corev1.Pod
}

func newCensus(client *kube.Client, began time.Time, staying, leaving []*corev1.Node) *census {
	c := &census{client: client, began: began, leaving: sets.New[string](), hosts: map[string]host{}}
	for _, node := range staying {
		c.hosts[node.Name] = newHost(node)
	}
	for _, node := range leaving {
		c.leaving.Insert(node.Name)
	}
	return c
}

func (c *census) countAll(ctx context.Context) error {
	c.complete = true
	return c.client.EachUnfinishedPod(ctx, c.count)
}

func (c *census) countOn(ctx context.Context, nodes []*corev1.Node) error {
	if c.complete {
		return nil
	}
	_, err := parallel.Map(nodes, readsAtOnce, func(node *corev1.Node) (struct{}, error) {
		pods, err := c.client.PodsOn(ctx, node.Name)
		for _, pod := range pods {
			c.count(pod)
		}
		return struct{}{}, err
	})
	return err
}

func (c *census) count(pod *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	h, stays := c.hosts[pod.Spec.NodeName]
	if stays && !plan.IsFinished(pod) && pod.CreationTimestamp.Time.Before(c.began) {
		h.subtract(requestsOf(pod))
	}
	if c.leaving.Has(pod.Spec.NodeName) && (plan.Policy{}).NeedsRoom(pod) && !plan.ReleasedBefore(pod, c.began) {
		c.rivals = append(c.rivals, pod)
	}
}
