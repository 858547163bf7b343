package evacuate

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/lifeboat-k8s/lifeboat/internal/kube"
)

// A Mark is a change to a node. Making it twice is the same as making it once.
type Mark func(*corev1.Node)

// EndDrain makes a mark that ends a node's drain. The node stays findable if any drain has left a pod on it released, or may have.
func (e *Evacuator) EndDrain(ctx context.Context, node *corev1.Node, mark Mark) (*corev1.Node, error) {
	pods, err := e.podsOn(ctx, node.Name)
	if err != nil || slices.ContainsFunc(pods, IsUnsettled) {
		mark = KeepFindable(mark, time.Now())
	}
	return Apply(ctx, e.client, node, mark)
}

// Apply writes what is missing of a mark, and returns the node as it then is. A node that is gone needs none.
func Apply(ctx context.Context, client *kube.Client, node *corev1.Node, mark Mark) (*corev1.Node, error) {
	stale := false
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if stale {
			fresh, err := client.Core.Nodes().Get(ctx, node.Name, metav1.GetOptions{})
			if err != nil || fresh.UID != node.UID {
				return err
			}
			node = fresh
		}
		stale = true
		wanted := node.DeepCopy()
		if mark(wanted); equality.Semantic.DeepEqual(node, wanted) {
			return nil
		}
		patch, err := guardedPatch(node, wanted)
		if err != nil {
			return err
		}
		stored, err := client.Core.Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if err == nil {
			node = stored
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return node, fmt.Errorf("patching node %s: %w", node.Name, err)
	}
	return node, nil
}
