package drain

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// reach gives a cluster that has yet to answer no overrun, which the batch's other clusters would have to wait out.
func (d *drain) reach(ctx context.Context) (*kube.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, max(time.Until(d.ends), leastReach))
	defer cancel()
	client, err := d.Clusters.Get(ctx, d.job.Cluster)
	if d.client = client; err == nil && (d.node == nil || d.evacuator(client).MayHaveLostMark(ctx, d.job.Node)) {
		err = d.cordon(ctx, client)
	}
	return client, err
}

// cordon sets d.node, unless the instance has none.
func (d *drain) cordon(ctx context.Context, client *kube.Client) error {
	found, err := d.findNode(ctx, client)
	now := time.Now()
	if d.node = nil; err != nil {
		return err
	}
	if found == nil {
		if d.job.Node != "" && d.job.NodeMissing.IsZero() {
			d.job.NodeMissing = now
		}
		return nil
	}
	d.job.Node, d.job.NodeMissing = found.Name, time.Time{}
	d.job.Unreachable = evacuate.UnreachableSince(found, d.job.Unreachable, now)
	d.kubeletIsDead = evacuate.IsDead(d.job.Unreachable, now)
	closed := evacuate.Cordon(evacuate.Draining, d.job.HeldUntil(now))
	cordoned, err := evacuate.Apply(ctx, client, found, func(node *corev1.Node) { closed(node); d.terms().Declare(node) })
	if err != nil {
		return err
	}
	d.evacuator(client).NoteMark(cordoned)
	if d.node = cordoned; d.job.Cordoned.IsZero() || !found.Spec.Unschedulable {
		d.job.Cordoned = time.Now()
	}
	if !metav1.HasLabel(found.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		d.job.Excluded = time.Time{}
	}
	if d.job.Needs == nil {
		d.announceStart(ctx)
	}
	return nil
}

// findNode returns nil if the instance has no Node.
func (d *drain) findNode(ctx context.Context, client *kube.Client) (*corev1.Node, error) {
	if node, err := client.NodeNamed(ctx, d.job.Node, d.job.Instance); node != nil || err != nil {
		return node, err
	}
	nodes, err := client.NodesOf(ctx, []string{d.job.Instance}, kube.AllNodes)
	return nodes[d.job.Instance], err
}
