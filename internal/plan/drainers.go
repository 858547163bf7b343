package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lifeboat-k8s/lifeboat/internal/printable"
	"github.com/lifeboat-k8s/lifeboat/internal/terms"
)

// A Drainer has the next step for each of a node's pods.
type Drainer func(Snapshot, Order, time.Time) []Step

// Kubectl evicts all pods that were there when it began, as `kubectl drain` does.
func Kubectl(s Snapshot, order Order, now time.Time) (steps []Step) {
	for _, listed := range s.Pods {
		if p, pod := s.plannerFor(listed, &order, now); pod.CreationTimestamp.Time.Before(order.TurnCame) {
			steps = append(steps, Step{Pod: pod, Verb: Evict, Stop: &Stop{Evicts: true}, by: &p})
		}
	}
	return steps
}

// BehindWebhook is Kubectl, whose evictions the webhook holds while lifeboat moves the pods.
func BehindWebhook(s Snapshot, order Order, now time.Time) []Step {
	steps := Kubectl(s, order, now)
	order.OnlyHeld, order.Terms = true, terms.Of(now, terms.Entry{Cause: terms.OtherDrainer})
	own := Next(s, order, now)
	for i, step := range steps {
		switch pod := step.Pod; {
		case isHeld(pod, now):
			steps[i] = own[slices.IndexFunc(own, func(other Step) bool { return other.Pod.UID == pod.UID })]
		case !wasHeld(pod) && WhyNeverHeld(pod) == "" && step.by.whyHoldIsVain(pod) == "":
			steps[i] = Step{Pod: pod, Verb: Wait, Patches: only(Hold{now, now.Add(order.SurgeTimeout)}.On(pod)), by: step.by}
		}
	}
	return steps
}

// A Veto is why an autoscaler, as it comes, never picks a pod's node. No eviction then reaches the webhook.
// It is part of audit's JSON.
type Veto struct {
	Autoscaler string `json:"autoscaler"`
	Reason     string `json:"reason"`
}

// vetoes have the first reason of each.
func (p planner) vetoes(pod *corev1.Pod) (found []Veto) {
	var byBudget, byKarpenter string
	if name := p.exhaustedPDB(pod); name != "" && (isReady(pod) || p.pdbHoldsUnready(pod)) {
		byBudget = "budget " + name + " allows no eviction"
	}
	if asksKarpenterToWait(pod, p.now) {
		byKarpenter = "it has " + KarpenterAnnotation
	}
	for _, veto := range []Veto{{"Karpenter", byKarpenter}, {"cluster-autoscaler", p.whyUnsafeToEvict(pod)}} {
		if veto.Reason = printable.Text(cmp.Or(p.whyNeverEvicted(pod), byBudget, veto.Reason)); veto.Reason != "" {
			found = append(found, veto)
		}
	}
	return found
}

// whyUnsafeToEvict follows "What types of pods can prevent CA from removing a node?" in cluster-autoscaler's FAQ.
func (p planner) whyUnsafeToEvict(pod *corev1.Pod) string {
	excused := strings.Split(pod.Annotations[autoscalerAnnotation+"-local-volumes"], ",")
	isLocal := func(v corev1.Volume) bool {
		isOnDisk := v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
		return isOnDisk && !slices.Contains(excused, v.Name)
	}
	switch safe := pod.Annotations[autoscalerAnnotation]; {
	case safe == "false" || safe == "on-completion":
		return "it has " + autoscalerAnnotation + ": " + safe
	case p.isPinned(pod):
		return "it is pinned to its node"
	case safe == "true":
		return ""
	case metav1.GetControllerOfNoCopy(pod) == nil:
		return "it has no controller"
	case slices.ContainsFunc(pod.Spec.Volumes, isLocal):
		return "it has an emptyDir or hostPath volume, and not " + autoscalerAnnotation + ": true"
	}
	return ""
}
