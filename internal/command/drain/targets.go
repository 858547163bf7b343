package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/evacuate"
)

// Targets say which nodes a command is about: those named, then those selected.
type Targets struct {
	Names []string
	// Selector is empty to select none.
	Selector string
}

func (c Command) find(ctx context.Context, targets Targets) ([]*corev1.Node, error) {
	nodes := make([]*corev1.Node, len(targets.Names))
	unknown := make([]string, len(targets.Names))
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for i, name := range targets.Names {
		group.Go(func() (err error) {
			if nodes[i], err = c.Client.Core.Nodes().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
				unknown[i], err = fmt.Sprintf("%q", name), nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if unknown = slices.DeleteFunc(unknown, func(name string) bool { return name == "" }); len(unknown) > 0 {
		return nil, fmt.Errorf("node not found: the cluster has none named %s", strings.Join(unknown, " or "))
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

// checkRights finds out now what would otherwise end a drain half way.
func (c Command) checkRights(ctx context.Context) error {
	var missing, optional []string
	var asking errgroup.Group
	asking.Go(func() (err error) {
		missing, err = c.Client.MissingRights(ctx, c.Policy.Needs())
		return err
	})
	asking.Go(func() (err error) {
		optional, err = c.Client.MissingRights(ctx, []rbacv1.PolicyRule{evacuate.EventsRule()})
		return err
	})
	if err := asking.Wait(); err != nil {
		return err
	}
	if len(missing) > 0 {
		return fmt.Errorf("forbidden: you lack the cluster-wide right to %s. `lifeboat rbac` prints a role that has them all", strings.Join(missing, ", "))
	}
	if len(optional) > 0 {
		c.Observer.Note("You lack the right to create events, so pods and nodes will get none.")
	}
	return nil
}
