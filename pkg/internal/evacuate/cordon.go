package evacuate

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/lifeboat-k8s/lifeboat/pkg/internal/cluster"
)

const (
	// leavingKey is a node's label, whose value is a Stage, and its taint.
	leavingKey = "lifeboat/leaving"
	// cordonedAnnotation tells lifeboat's cordon from an operator's, for instances that return.
	cordonedAnnotation = "lifeboat/cordoned"
)

// A Stage is how far a leaving node has got.
type Stage string

const (
	// Waiting nodes take no new pods, but their own have no claim on maxSurge yet.
	Waiting Stage = "waiting"
	// Draining nodes have a job.
	Draining Stage = "draining"
)

// Cordon closes a node to new pods. It writes only what is missing.
func Cordon(ctx context.Context, client *cluster.Client, node *corev1.Node, stage Stage) error {
	name, uid := node.Name, node.UID
	stale := false
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if stale {
			if node, err = client.Core.Nodes().Get(ctx, name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		stale = true
		wanted := cordoned(node, stage)
		if node.UID != uid || equality.Semantic.DeepEqual(node, wanted) {
			return nil
		}
		patch, err := guardedPatch(node, wanted)
		if err != nil {
			return err
		}
		_, err = client.Core.Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cordoning %s: %w", name, err)
	}
	return nil
}

func cordoned(node *corev1.Node, stage Stage) *corev1.Node {
	node = node.DeepCopy()
	if !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonedAnnotation, "true")
	}
	if node.Labels[leavingKey] != string(Draining) {
		metav1.SetMetaDataLabel(&node.ObjectMeta, leavingKey, string(stage))
	}
	// The taint also keeps off pods that tolerate a plain cordon.
	taint := corev1.Taint{Key: leavingKey, Effect: corev1.TaintEffectNoSchedule}
	if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
	return node
}
