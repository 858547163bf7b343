package mark

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
	"github.com/lifeboat-k8s/lifeboat/internal/topology"
)

const (
	// reclaimAnnotation has spot's notice, on a node whose instance is not lifeboat's.
	reclaimAnnotation = "lifeboat/reclaim"
	// firstHeldAnnotation is on a managed node group's node. It outlasts the label while another hold could follow.
	firstHeldAnnotation = "lifeboat/first-held"
	// HoldsPaused is the label of the nodes on which the webhook holds no eviction.
	HoldsPaused = "lifeboat/holds-paused"

	nodeGroupKey    = "eks.amazonaws.com/nodegroup"
	autoscalerTaint = "ToBeDeletedByClusterAutoscaler"
	karpenterTaint  = "karpenter.sh/disrupted"

	// These are how long each tries to empty a node.
	nodeGroupPatience, autoscalerPatience = 15 * time.Minute, 2 * time.Minute
	// drainLead is how long before its first hold a drain may have begun, and how long a cordon's taint may take.
	drainLead = time.Minute
)

// HasOtherDrainer is whether cluster-autoscaler, Karpenter or a managed node group is about to evict the node's pods.
func HasOtherDrainer(node *corev1.Node) bool {
	return isInManagedUpgrade(node) || slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		// A node group's own name may serve as a taint for good, to keep the group for certain pods.
		isUpgrade := taint.Key == nodeGroupKey && taint.Value == "unschedulable"
		return taint.Effect == corev1.TaintEffectNoSchedule &&
			(isUpgrade || taint.Key == autoscalerTaint || taint.Key == karpenterTaint)
	})
}

// taintOf is zero if the node has none with that key.
func taintOf(node *corev1.Node, key string) corev1.Taint {
	if i := slices.IndexFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key }); i >= 0 {
		return node.Spec.Taints[i]
	}
	return corev1.Taint{}
}

// IsDisrupted is whether Karpenter is removing the node.
func IsDisrupted(node *corev1.Node) bool { return taintOf(node, karpenterTaint).Key != "" }

// AutoscalerGivesUp is about when cluster-autoscaler stops evicting the node's pods. It is long past on any other node.
func AutoscalerGivesUp(node *corev1.Node) time.Time {
	tainted, _ := strconv.ParseInt(taintOf(node, autoscalerTaint).Value, 10, 64)
	return time.Unix(tainted, 0).Add(autoscalerPatience)
}

// hasNodeGroupLimit leaves out a node that cluster-autoscaler empties, before its group hears of it.
func hasNodeGroupLimit(node *corev1.Node) bool {
	return node.Labels[nodeGroupKey] != "" && taintOf(node, autoscalerTaint).Key == ""
}

// NodeGroupLimitOf says when a managed node group stops waiting for the node's pods.
// It is empty until the first hold since the node's cordon.
func NodeGroupLimitOf(node *corev1.Node, now time.Time) terms.Notices {
	first, cordoned := timeOf(node, firstHeldAnnotation), taintOf(node, corev1.TaintNodeUnschedulable).TimeAdded
	if !hasNodeGroupLimit(node) || now.Sub(first) >= nodeGroupPatience ||
		cordoned != nil && cordoned.Sub(first) > drainLead {
		return nil
	}
	return terms.Notices{{At: first, Deadline: first.Add(nodeGroupPatience - drainLead)}}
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
		if IsHolding(node) && hasNodeGroupLimit(node) && NodeGroupLimitOf(node, now) == nil {
			setTime(node, firstHeldAnnotation, now)
		}
	}
}

// EndHolding takes Hold back. It is told whether the node still has a pod that could be held.
func EndHolding(mayHoldAgain bool) Mark {
	return func(node *corev1.Node) {
		if IsHolding(node) {
			unlabel(node)
		}
		if !mayHoldAgain || !IsClosed(node) {
			delete(node.Annotations, firstHeldAnnotation)
		}
	}
}

// PauseHolds says whether the emergency stop covers the node.
func PauseHolds(isPaused bool) Mark {
	return func(node *corev1.Node) {
		if delete(node.Labels, HoldsPaused); isPaused {
			metav1.SetMetaDataLabel(&node.ObjectMeta, HoldsPaused, "true")
		}
	}
}

// PausesHolds reads PauseHolds.
func PausesHolds(node *corev1.Node) bool { return node.Labels[HoldsPaused] != "" }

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
