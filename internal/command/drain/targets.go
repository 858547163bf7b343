package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/parallel"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

// Targets say which nodes a command is about: those named, then those selected.
type Targets struct {
	// Names are those of nodes, or the IDs of their instances.
	Names []string
	// Selector is empty to select none.
	Selector string
}

func (c Command) find(ctx context.Context, targets Targets) ([]*corev1.Node, error) {
	nodes, err := parallel.Map(targets.Names, requestsAtOnce, func(name string) (*corev1.Node, error) {
		node, err := c.Client.Node(ctx, name)
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return node, err
	})
	if err != nil {
		return nil, err
	}
	if err := c.findByInstance(ctx, targets.Names, nodes); err != nil {
		return nil, err
	}
	if targets.Selector != "" {
		selected, err := c.Client.Core.Nodes().List(ctx, metav1.ListOptions{LabelSelector: targets.Selector})
		if err != nil {
			return nil, err
		}
		slices.SortFunc(selected.Items, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
		for i := range selected.Items {
			nodes = append(nodes, &selected.Items[i])
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(nodes, func(node *corev1.Node) bool {
		repeated := seen[node.Name]
		seen[node.Name] = true
		return repeated
	}), nil
}

// findByInstance fills in the nodes that are missing, or names those that it cannot.
func (c Command) findByInstance(ctx context.Context, names []string, nodes []*corev1.Node) (err error) {
	var ids []topology.Host
	var unknown []string
	for i, name := range names {
		if nodes[i] == nil && strings.HasPrefix(name, "i-") {
			ids = append(ids, topology.Host{ID: name})
		}
	}
	var found map[string]*corev1.Node
	if len(ids) > 0 {
		if found, err = c.Client.NodesOf(ctx, ids, kube.AllNodes); err != nil {
			return err
		}
	}
	for i, name := range names {
		switch nodes[i] = cmp.Or(nodes[i], found[name]); {
		case nodes[i] != nil:
		case slices.Contains(ids, topology.Host{ID: name}):
			unknown = append(unknown, "of instance "+name)
		default:
			unknown = append(unknown, "named "+strconv.Quote(name))
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("node not found: the cluster has none %s", strings.Join(unknown, " or "))
	}
	return nil
}

// checkRights finds out now what would otherwise end a drain half way.
func (c Command) checkRights(ctx context.Context) error {
	wanted := [][]rbacv1.PolicyRule{kube.RulesFor(c.Policy), {kube.EventsRule()}}
	lacking, err := parallel.Map(wanted, parallel.Unlimited, func(rules []rbacv1.PolicyRule) ([]string, error) {
		return c.Client.MissingRights(ctx, rules)
	})
	if err != nil {
		return err
	}
	missing, optional := lacking[0], lacking[1]
	if len(missing) > 0 {
		return fmt.Errorf("forbidden: you lack the cluster-wide right to %s. `lifeboat rbac` prints a role that has them all",
			strings.Join(missing, ", "))
	}
	if len(optional) > 0 {
		c.Observer.Note("You lack the right to create events, so pods and nodes will get none.")
	}
	return nil
}
