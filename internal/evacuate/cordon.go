package evacuate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	// leavingKey is a node's label, whose value is a Stage, and its taint.
	leavingKey = "lifeboat/leaving"
	// MarkedNodes selects the nodes that a drain has marked.
	MarkedNodes = leavingKey
	// cordonedAnnotation tells lifeboat's cordon from an operator's.
	cordonedAnnotation = "lifeboat/cordoned"
	// leaseAnnotation marks a drain that an operator runs. Nothing resumes it if it is killed,
	// so its pods' claims on maxSurge end at the time given here, which it keeps moving on.
	leaseAnnotation = "lifeboat/lease-ends"
	// Lease is the least that that time is set ahead.
	Lease = time.Minute
	// heldAnnotation is how long a notice keeps the node closed, whatever AWS shows of its instance.
	heldAnnotation = "lifeboat/held-until"
	// These tell other drains which of the node's pods nobody is moving, so that those hold up no sibling.
	pausedAnnotation      = "lifeboat/paused"
	podSelectorAnnotation = "lifeboat/pod-selector"
)

var leavingTaint = corev1.Taint{Key: leavingKey, Effect: corev1.TaintEffectNoSchedule}

// A Stage is how far a leaving node has got.
type Stage string

const (
	// Waiting nodes take no new pods, but their own have no claim on maxSurge yet.
	Waiting Stage = "waiting"
	// Draining nodes are being worked on.
	Draining Stage = "draining"
	// assisted nodes are another drainer's.
	assisted Stage = "assisted"
)

// Cordon closes the node of a machine that goes, and keeps sweep from reopening it until the given time.
// It takes over from an operator's drain.
func Cordon(stage Stage, until time.Time) Mark {
	return func(node *corev1.Node) {
		if until := until.Truncate(time.Second); until.After(heldUntil(node)) {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, heldAnnotation, until.UTC().Format(time.RFC3339))
		}
		delete(node.Annotations, leaseAnnotation)
		delete(node.Annotations, podSelectorAnnotation)
		if node.Labels[leavingKey] == string(Draining) {
			closeNode(node, Draining)
		} else {
			closeNode(node, stage)
		}
	}
}

// CordonByHand closes a node for an operator's drain, or renews its lease, which runs from the given time.
func (p Policy) CordonByHand(stage Stage, from time.Time) Mark {
	return func(node *corev1.Node) {
		if IsMarkedByFunctions(node) {
			Cordon(stage, time.Time{})(node)
			return
		}
		closeNode(node, stage)
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, leaseAnnotation, from.Add(Lease).UTC().Format(time.RFC3339))
		if delete(node.Annotations, podSelectorAnnotation); p.PodSelector != nil && !p.PodSelector.Empty() {
			node.Annotations[podSelectorAnnotation] = p.PodSelector.String()
		}
	}
}

// podsMovedOn selects those that a draining node's own drain works on.
func podsMovedOn(node metav1.Object) labels.Selector {
	if node.GetAnnotations()[pausedAnnotation] != "" {
		return labels.Nothing()
	}
	if text := node.GetAnnotations()[podSelectorAnnotation]; text != "" {
		if selector, err := labels.Parse(text); err == nil {
			return selector
		}
	}
	return labels.Everything()
}

// KeepCordonOnly ends an operator's drain, so that kubectl uncordon alone restores the node.
func KeepCordonOnly(node *corev1.Node) {
	if !IsMarkedByFunctions(node) {
		unmark(node)
	}
}

// KeepFindable follows a mark that ends a drain, where pods are left released. They are found through the label.
func KeepFindable(mark Mark, now time.Time) Mark {
	return func(node *corev1.Node) {
		if mark(node); node.Labels[leavingKey] == "" {
			metav1.SetMetaDataLabel(&node.ObjectMeta, leavingKey, string(Waiting))
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, leaseAnnotation, now.UTC().Format(time.RFC3339))
		}
	}
}

// Reopen takes back all that lifeboat did to a node. An operator's own cordon stays.
func Reopen(node *corev1.Node) {
	if node.Annotations[cordonedAnnotation] != "" {
		node.Spec.Unschedulable = false
	}
	if node.Labels[corev1.LabelNodeExcludeBalancers] == excludedByLifeboat {
		delete(node.Labels, corev1.LabelNodeExcludeBalancers)
	}
	unmark(node)
}

func closeNode(node *corev1.Node, stage Stage) {
	if !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonedAnnotation, "true")
	}
	metav1.SetMetaDataLabel(&node.ObjectMeta, leavingKey, string(stage))
	// The taint also keeps off pods that tolerate a plain cordon.
	addTaint(node, leavingTaint)
}

func addTaint(node *corev1.Node, taint corev1.Taint) {
	if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}

func unmark(node *corev1.Node) {
	delete(node.Labels, leavingKey)
	delete(node.Annotations, cordonedAnnotation)
	delete(node.Annotations, heldAnnotation)
	delete(node.Annotations, termsAnnotation)
	delete(node.Annotations, pausedAnnotation)
	delete(node.Annotations, podSelectorAnnotation)
	delete(node.Annotations, leaseAnnotation)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isLeavingTaint)
}

func isLeavingTaint(taint corev1.Taint) bool { return taint.MatchTaint(&leavingTaint) }

// IsMarkedByFunctions is whether a node was closed because its machine was to go, and not by an operator's drain.
func IsMarkedByFunctions(node *corev1.Node) bool {
	return !IsFree(node) && node.Annotations[leaseAnnotation] == ""
}

// IsHeld is whether a recent notice says that the node's machine goes.
func IsHeld(node *corev1.Node, now time.Time) bool { return now.Before(heldUntil(node)) }

// heldUntil is zero unless the node has a readable time.
func heldUntil(node *corev1.Node) time.Time {
	until, _ := time.Parse(time.RFC3339, node.Annotations[heldAnnotation])
	return until
}

// IsAbandoned is whether an operator's drain of the node has ended without tidying up.
func IsAbandoned(node *corev1.Node, now time.Time) bool { return !IsFree(node) && hasLapsed(node, now) }

func hasLapsed(node metav1.Object, now time.Time) bool {
	ends, err := time.Parse(time.RFC3339, node.GetAnnotations()[leaseAnnotation])
	return err == nil && now.After(ends)
}
