// Package mark is what drains write on nodes: the cordon, a label, a taint and annotations. All are stored formats.
package mark

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// Leaving is a node's taint, and its label, whose value is a Stage. As a selector it picks the marked nodes.
const Leaving = "lifeboat/leaving"

const (
	// cordonedAnnotation tells lifeboat's cordon from an operator's.
	cordonedAnnotation = "lifeboat/cordoned"
	// closedUntilAnnotation is how long a notice keeps the node closed, whatever AWS shows of its instance.
	closedUntilAnnotation = "lifeboat/held-until"
)

// A Mark is a change to a node. Making it twice is the same as making it once.
type Mark func(*corev1.Node)

// whileLeaving makes a change only where the label is, since sweep finds nothing on a node that it has cleared.
func whileLeaving(change Mark) Mark {
	return func(node *corev1.Node) {
		if StageOf(node) != "" {
			change(node)
		}
	}
}

// Beside a cordon, the first only steers away the pods that tolerate that. Storage pods and DaemonSets' must be able
// to come back while their clients stop.
var (
	leavingTaint = corev1.Taint{Key: Leaving, Effect: corev1.TaintEffectPreferNoSchedule}
	sealTaint    = corev1.Taint{Key: Leaving, Effect: corev1.TaintEffectNoSchedule}
)

// A Stage is how far a leaving node has got.
type Stage string

const (
	// Waiting nodes take no new pods, but their own have no claim on maxSurge yet.
	Waiting Stage = "waiting"
	// Draining nodes are being worked on.
	Draining Stage = "draining"
	// A holding node is another drainer's, and has a pod whose eviction is held. Earlier releases also wrote assisted.
	holding, assisted Stage = "holding", "assisted"
)

// StageOf is empty for a node that no drain has marked.
func StageOf(node metav1.Object) Stage { return Stage(node.GetLabels()[Leaving]) }

// Cordon closes the node of a machine that goes, and keeps sweep from reopening it until the given time.
// It takes over from an operator's drain.
func Cordon(stage Stage, until time.Time) Mark {
	return func(node *corev1.Node) {
		if until.After(ClosedUntil(node)) {
			setTime(node, closedUntilAnnotation, until)
		}
		delete(node.Annotations, leaseAnnotation)
		delete(node.Annotations, podSelectorAnnotation)
		if StageOf(node) == Draining {
			closeNode(node, Draining)
		} else {
			closeNode(node, stage)
		}
	}
}

// Refuse ends a scale-in's claim on its node.
func Refuse(node *corev1.Node) {
	if Cancel(terms.Entry{Cause: terms.Terminate})(node); !HasEntries(node) {
		delete(node.Annotations, closedUntilAnnotation)
	}
}

// CordonByHand closes a node for an operator's drain, or renews its lease.
func CordonByHand(stage Stage, pods labels.Selector, leaseEnds time.Time) Mark {
	return func(node *corev1.Node) {
		if IsMarkedByFunctions(node) {
			Cordon(stage, time.Time{})(node)
			return
		}
		closeNode(node, stage)
		setTime(node, leaseAnnotation, leaseEnds)
		delete(node.Annotations, podSelectorAnnotation)
		if pods != nil && !pods.Empty() {
			node.Annotations[podSelectorAnnotation] = pods.String()
		}
	}
}

// KeepCordonOnly ends an operator's drain, so that kubectl uncordon alone restores the node.
func KeepCordonOnly(node *corev1.Node) {
	if !IsMarkedByFunctions(node) {
		unmark(node)
	}
}

// KeepFindable follows a mark that ends a drain, where pods are left released. They are found through the label.
func KeepFindable(node *corev1.Node, now time.Time) {
	if StageOf(node) == "" {
		metav1.SetMetaDataLabel(&node.ObjectMeta, Leaving, string(Waiting))
		setTime(node, leaseAnnotation, now.Truncate(time.Second))
	}
}

// OutOfService lets Kubernetes move a node's volumes at once. It corrupts data unless the machine is surely off.
// https://kubernetes.io/docs/concepts/cluster-administration/node-shutdown/#non-graceful-node-shutdown
func OutOfService(node *corev1.Node) {
	const reason = "nodeshutdown"
	addTaint(node, corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: reason, Effect: corev1.TaintEffectNoExecute})
}

// Reopen takes back all that lifeboat did to a node. An operator's own cordon stays.
func Reopen(node *corev1.Node) {
	if node.Annotations[cordonedAnnotation] != "" {
		node.Spec.Unschedulable = false
	}
	unmark(node)
}

func closeNode(node *corev1.Node, stage Stage) {
	if !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonedAnnotation, "true")
	}
	metav1.SetMetaDataLabel(&node.ObjectMeta, Leaving, string(stage))
	addTaint(node, leavingTaint)
}

// Seal keeps off a closed node the pods that tolerate a plain cordon.
func Seal(node *corev1.Node) {
	if hasTaint(node, leavingTaint) {
		addTaint(node, sealTaint)
	}
}

func addTaint(node *corev1.Node, taint corev1.Taint) {
	if !hasTaint(node, taint) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}

func hasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

func removeTaint(node *corev1.Node, taint corev1.Taint) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

func unmark(node *corev1.Node) {
	unlabel(node)
	delete(node.Annotations, firstHeldAnnotation)
}

// unlabel takes off the label, and all that is found through it.
func unlabel(node *corev1.Node) {
	Readmit(node)
	delete(node.Labels, Leaving)
	for _, name := range []string{
		cordonedAnnotation, closedUntilAnnotation, entriesAnnotation, warnedAnnotation,
		leaseAnnotation, pausedAnnotation, podSelectorAnnotation, keepsReadyAnnotation,
	} {
		delete(node.Annotations, name)
	}
	removeTaint(node, leavingTaint)
	removeTaint(node, sealTaint)
}

// IsFree is whether no drain of lifeboat's has the node.
func IsFree(node *corev1.Node) bool {
	return StageOf(node) == "" || IsHolding(node)
}

// IsMarkedByFunctions is whether a node was closed because its machine was to go, and not by an operator's drain.
func IsMarkedByFunctions(node *corev1.Node) bool {
	return !IsFree(node) && node.Annotations[leaseAnnotation] == ""
}

// ClosedUntil is zero unless a notice has closed the node.
func ClosedUntil(node metav1.Object) time.Time { return timeOf(node, closedUntilAnnotation) }

// IsKeptClosed is whether a recent notice says that the node's machine goes.
func IsKeptClosed(node *corev1.Node, now time.Time) bool { return now.Before(ClosedUntil(node)) }

// IsAbandoned is whether an operator's drain of the node has ended without tidying up.
func IsAbandoned(node *corev1.Node, now time.Time) bool {
	return !IsFree(node) && DrainOf(node).HasLapsed(now)
}

// timeOf is zero unless the annotation has a readable time.
func timeOf(node metav1.Object, annotation string) time.Time {
	t, _ := time.Parse(time.RFC3339, node.GetAnnotations()[annotation])
	return t
}

func setTime(node *corev1.Node, annotation string, t time.Time) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, annotation, t.UTC().Format(time.RFC3339Nano))
}
