package sweep

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/aws/fleet"
	"github.com/lifeboat-k8s/lifeboat/internal/kube"
	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
)

// markPauses labels the nodes that the emergency stop covers, so that the webhook need not ask AWS.
func (r *round) markPauses(ctx context.Context) error {
	if !r.cluster.Webhook {
		return nil
	}
	groups, groupsErr := r.groups()
	client, err := r.connect(ctx)
	if err := errors.Join(groupsErr, err); err != nil {
		return err
	}
	pause, selector, covered := fleet.PauseOf(groups, r.cluster.Name, r.Config), mark.HoldsPaused, sets.New[string]()
	if pause.IsOfAll || len(pause.Instances) > 0 {
		selector = kube.AllNodes
	}
	if !pause.IsOfAll && len(pause.Instances) > 0 {
		if err := r.eachNode(ctx, client, selector, func(node *corev1.Node, instance string) {
			if pause.Covers(instance) {
				covered.Insert(node.Name)
			}
		}); err != nil {
			return err
		}
	}
	var outdated []*corev1.Node
	err = client.EachNode(ctx, selector, func(node *corev1.Node) {
		if mark.PausesHolds(node) != (pause.IsOfAll || covered.Has(node.Name)) {
			outdated = append(outdated, node)
		}
	})
	return errors.Join(err, each(outdated, func(node *corev1.Node) error {
		_, err := client.Mark(ctx, node, mark.PauseHolds(!mark.PausesHolds(node)))
		return err
	}))
}
