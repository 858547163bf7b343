package snapshot

import (
	"cmp"
	"context"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

// balancersMaxAge is less than it takes AWS to set a load balancer up.
const balancersMaxAge = time.Minute

// ifServed takes a kind that the cluster lacks, or that the role may not list, for one with no objects.
// It asks for that no more.
func (c *Cache) ifServed(kind string, read func() error) error {
	if _, lacks := c.unserved.Load(kind); lacks {
		return nil
	}
	err := read()
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		c.unserved.Store(kind, true)
		return nil
	}
	return err
}

func (c *Cache) balancers(namespace string) (plan.Balancers, error) {
	return share(c.ctx, c, "balancers in "+namespace, c.ago(balancersMaxAge), func() (b plan.Balancers, _ error) {
		err := c.ifServed("ingresses", func() error {
			listed, err := c.Client.Networking.Ingresses(namespace).List(c.ctx, everything)
			if err == nil {
				b.Ingresses = listed.Items
			}
			return err
		})
		for _, kind := range kube.TargetGroupBindings {
			err = cmp.Or(err, c.ifServed(kind.Group, func() error {
				listed, err := c.Client.Bindings(c.ctx, kind, namespace)
				b.Bindings = append(b.Bindings, listed...)
				return err
			}))
		}
		return b, err
	})
}

func (c *Cache) readEndpoints(name string, namespace *plan.Namespace) error {
	ofKubernetes := metav1.ListOptions{LabelSelector: discoveryv1.LabelManagedBy + "=endpointslice-controller.k8s.io"}
	return c.ifServed("endpointslices", func() error {
		all, err := list(c.ctx, c, c.Client.Discovery.EndpointSlices(name),
			query[*discoveryv1.EndpointSlice]{key: "endpointslices in " + name, options: ofKubernetes})
		namespace.SetEndpoints(all)
		return err
	})
}

// readNeighbours adds the Services of pods that stay on the node, if it is to leave its load balancers.
func (c *Cache) readNeighbours(ctx context.Context, s plan.Snapshot) {
	for _, name := range s.Neighbours() {
		selectors, err := c.selectors(ctx, name)
		s.Namespaces[name] = plan.NewNamespace(plan.Objects{Selectors: selectors})
		s.Namespaces[name].Err = err
	}
}
