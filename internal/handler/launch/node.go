package launch

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// fullSearchInterval is how often all nodes are listed. In between, only those with no reservation
// recorded are, which misses a node that has returned or that sweep got to first.
const fullSearchInterval = 30 * time.Second

// A search finds the Nodes of a batch's instances in one cluster, with one list for them all.
type search func(context.Context, *kube.Client) (found map[string]*corev1.Node, full bool, err error)

func (h *Handler) searchFor(name string, passes []*pass, now time.Time) search {
	var instances []topology.Host
	full := false
	for _, p := range passes {
		instances = append(instances, p.job.Host())
		full = full || needsNode(p.job) && p.job.Node == "" && now.Sub(p.job.Searched) >= fullSearchInterval
	}
	selector := kube.AllNodes
	if !full {
		selector = kube.NotRecorded(h.Config.Cluster(name).ReservationsFingerprint())
	}
	var once sync.Once
	var found map[string]*corev1.Node
	var err error
	return func(ctx context.Context, client *kube.Client) (map[string]*corev1.Node, bool, error) {
		once.Do(func() { found, err = client.NodesOf(ctx, instances, selector) })
		return found, full, err
	}
}

// visit annotates and opens the instance's Node, and returns it. It is nil if there is none yet.
func (p *pass) visit(ctx context.Context, search search) (*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	client, err := p.Clusters.Get(ctx, p.job.Cluster)
	if err != nil {
		return nil, err
	}
	node, err := p.find(ctx, client, search)
	if node == nil || err != nil {
		return nil, err
	}
	if !p.job.Opened {
		if node, err = p.open(ctx, client, node); err != nil {
			return nil, err
		}
		p.job.Opened = true
	}
	if p.job.Reservation != nil {
		node, err = client.Mark(ctx, node, kube.Record(*p.job.Reservation, p.job.Policy, p.job.Tagged))
		p.job.Annotated = err == nil
	}
	return node, err
}

func (p *pass) find(ctx context.Context, client *kube.Client, search search) (*corev1.Node, error) {
	if node, err := client.NodeNamed(ctx, p.job.Node, p.job.Host()); node != nil || err != nil {
		return node, err
	}
	found, full, err := search(ctx, client)
	if err != nil {
		return nil, err
	}
	if full {
		p.job.Searched = time.Now()
	}
	node := found[p.job.Instance]
	p.job.Node, p.job.Annotated, p.job.Opened = "", false, false
	if node != nil {
		p.job.Node = node.Name
	}
	return node, nil
}

// open takes off the cordon of a machine that has come back, unless it is already leaving again.
func (p *pass) open(ctx context.Context, client *kube.Client, node *corev1.Node) (*corev1.Node, error) {
	if !mark.IsMarkedByFunctions(node) || !hasReturned(p.job, node) {
		return node, nil
	}
	groups, err := p.Fleet.Groups(ctx, []string{p.job.Group})
	if err != nil || !groups[p.job.Group].Members[p.job.Instance].State.Stays() {
		return node, err
	}
	if node, err = client.EndDrain(ctx, node, mark.Reopen); err == nil {
		p.log.Info("uncordoned", "node", node.Name, "reason", "its instance has come back")
	}
	return node, err
}
