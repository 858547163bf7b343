package mark

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// reclaimAnnotation has spot's notice, on a node whose instance is not lifeboat's.
	reclaimAnnotation = "lifeboat/reclaim"
	nodeGroupKey      = "eks.amazonaws.com/nodegroup"
)

// HasOtherDrainer is whether cluster-autoscaler, Karpenter or a managed node group is about to evict the node's pods.
func HasOtherDrainer(node *corev1.Node) bool {
	return isInManagedUpgrade(node) || slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		// A node group's own name may serve as a taint for good, to keep the group for certain pods.
		isUpgrade := taint.Key == nodeGroupKey && taint.Value == "unschedulable"
		return taint.Effect == corev1.TaintEffectNoSchedule &&
			(isUpgrade || taint.Key == "ToBeDeletedByClusterAutoscaler" || taint.Key == "karpenter.sh/disrupted")
	})
}

// https://docs.aws.amazon.com/eks/latest/userguide/managed-node-update-behavior.html
func isInManagedUpgrade(node *corev1.Node) bool {
	return node.Spec.Unschedulable && node.Labels[nodeGroupKey] != "" &&
		node.Labels[corev1.LabelNodeExcludeBalancers] == "true"
}

// IsClosed is whether any drainer keeps new pods off the node.
func IsClosed(node *corev1.Node) bool { return node.Spec.Unschedulable || HasOtherDrainer(node) }

// IsHolding is whether the node is labelled so that the pods whose eviction is held can be found.
func IsHolding(node metav1.Object) bool { return StageOf(node) == holding || StageOf(node) == assisted }

// Hold labels a node that no drain of lifeboat's works on. It neither cordons nor taints.
func Hold(now time.Time) Mark {
	return func(node *corev1.Node) {
		if IsAbandoned(node, now) {
			unmark(node)
		}
		if IsFree(node) {
			metav1.SetMetaDataLabel(&node.ObjectMeta, Leaving, string(holding))
		}
	}
}

// EndHolding takes Hold back.
func EndHolding(node *corev1.Node) {
	if IsHolding(node) {
		delete(node.Labels, Leaving)
		delete(node.Annotations, warnedAnnotation)
		Readmit(node)
	}
}

// Reclaim tells the webhook when the machine goes.
func Reclaim(notice terms.Notice) Mark {
	return func(node *corev1.Node) {
		if text, err := json.Marshal(notice); err == nil {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, reclaimAnnotation, string(text))
		}
	}
}

// ReclaimOf is empty if the node has had no notice, or has outlived it.
func ReclaimOf(node *corev1.Node, now time.Time) terms.Notices {
	var notice terms.Notice
	if json.Unmarshal([]byte(node.Annotations[reclaimAnnotation]), &notice) != nil ||
		now.Sub(notice.At) > topology.NoticeLifetime {
		return nil
	}
	return terms.Notices{notice}
}
