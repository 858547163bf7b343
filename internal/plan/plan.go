// Package plan decides what a drain does next about each pod. It makes no call and reads no clock,
// so a drain, a dry run, observe mode and `lifeboat status` all get the same answer from Next.
//
// A pod that serves is stopped before its replacement is available for three reasons only:
//  1. It cannot be surged: by its kind, its owner's choice, or a denial by admission control.
//  2. It or its node is in its replacement's way, or after the surge timeout that cannot be ruled out.
//  3. Its time is up.
//
// This file has the first. states.go has the step that a pod's state calls for, and filters.go whether it may be taken.
package plan

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An Action is what a pod's kind and annotations call for. The words are part of drain's JSON.
type Action string

// The actions.
const (
	ToLeave  Action = "leave"   // it does not hold up the drain
	ToAwait  Action = "await"   // it is stopping, or has asked for time
	ToSurge  Action = "surge"   // start a replacement, then evict
	ToEvict  Action = "evict"   // through the Eviction API, which obeys PodDisruptionBudgets
	ToRefuse Action = "refuse"  // moving it would lose something, and the operator has not agreed to that
	ToBlock  Action = "blocked" // no drain can move it as things stand
	ToForce  Action = "delete"  // its time is up, so it is stopped past any PodDisruptionBudget
)

// A Decision says what happens to a pod, and why, in words fit for its owner.
type Decision struct {
	Action Action
	Reason string
}

// decide is the table in docs/applications.md. The first row that fits decides.
func (p planner) decide(pod *corev1.Pod) Decision {
	w := p.workloadOf(pod)
	switch {
	case p.Ignores(pod):
		return Decision{ToLeave, p.whyIgnore(pod)}
	case isTerminating(pod):
		return Decision{ToAwait, "it is stopping"}
	case IsReleased(pod) && w.replicaSets != nil:
		return Decision{ToSurge, "its replacement has been asked for"}
	case IsReleased(pod):
		return Decision{ToEvict, "it was released from a workload that is gone"}
	case p.whyAwait(pod) != "":
		return Decision{ToAwait, p.whyAwait(pod)}
	case w.hasScaledDown(pod):
		return Decision{ToAwait, "its " + w.kind() + " is about to stop it"}
	case p.whyRefuse(pod) != "":
		return Decision{ToRefuse, p.whyRefuse(pod)}
	}
	switch neverEvicted, notSurged := p.whyNeverEvicted(pod), p.whyNotSurge(pod); {
	case neverEvicted != "":
		return Decision{ToBlock, neverEvicted}
	case notSurged != "":
		return Decision{ToEvict, notSurged}
	case !isReady(pod):
		return Decision{ToSurge, "it is not Ready, but cannot be evicted yet, and a replacement may be healthy"}
	}
	return Decision{ToSurge, "its " + w.kind() + " can run one more pod"}
}

func (p Policy) whyIgnore(pod *corev1.Pod) string {
	switch {
	case metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey):
		return "it is a static pod"
	case IsDaemon(pod):
		return "it belongs to a DaemonSet"
	case IsFinished(pod):
		return "it has already finished"
	case !selects(p.PodSelector, pod):
		return "it does not match --pod-selector"
	case p.OnlyHeld && isTerminating(pod):
		return "it is stopping"
	case p.OnlyHeld && !wasHeld(pod) && !wasReleased(pod):
		return "no drainer has asked to evict it"
	}
	return ""
}

func (p planner) whyRefuse(pod *corev1.Pod) string {
	bare := !p.Force && !p.mayLose(pod) && metav1.GetControllerOfNoCopy(pod) == nil
	local := !p.DeleteEmptyDirData && hasEmptyDir(pod)
	switch {
	case bare && local:
		return "no controller would replace it, and its emptyDir data would be lost: pass --force and --delete-emptydir-data"
	case bare:
		return "no controller would replace it: pass --force"
	case local:
		return "its emptyDir data would be lost: pass --delete-emptydir-data"
	}
	return ""
}

// whyNotSurge is empty if a second copy of the pod may run beside it.
func (p planner) whyNotSurge(pod *corev1.Pod) string { return p.surgeHindrance(pod).Reason }

func (p planner) surgeHindrance(pod *corev1.Pod) (h Hindrance) {
	for _, find := range [...]func(planner, *corev1.Pod) Hindrance{
		planner.byKind, planner.byCondition, planner.byChoice, planner.byFailure,
	} {
		if h = find(p, pod); h.Kind != "" {
			break
		}
	}
	return h
}

func (p planner) byKind(pod *corev1.Pod) Hindrance {
	switch w := p.workloadOf(pod); {
	case metav1.GetControllerOfNoCopy(pod) == nil:
		return hinder(NoController, "it has no controller")
	case w.parent != nil && IsRollout(*w.parent):
		return hinder(InFlux,
			"its Rollout "+w.parent.Name+" is gone, or may not be read: `lifeboat rbac` prints a role that may")
	case w.parent != nil && TakesReleases(*w.parent):
		return hinder(InFlux, "its "+w.parent.Kind+" "+w.parent.Name+" is gone")
	case w.parent != nil:
		return hinder(KindCannotSurge,
			"its ReplicaSet belongs to "+w.parent.Kind+" "+w.parent.Name+", whose pods lifeboat cannot surge")
	case w.Strategy() == Strategy{}:
		return hinder(KindCannotSurge, "its "+w.kind()+" cannot start a replacement ahead of it")
	case w.replicaSets[HashOf(pod)] == nil:
		return hinder(InFlux, "its hash is not that of its ReplicaSet")
	}
	return Hindrance{}
}

func (p planner) byCondition(pod *corev1.Pod) Hindrance {
	switch {
	case p.isPinned(pod):
		return hinder(Pinned, "it is pinned to its node, so no replacement can start elsewhere")
	case isReady(pod):
	case p.landedOnLeavingNode(pod):
		return hinder(InFlux, "it is a replacement that landed on a leaving node")
	case !p.mayReturn() && !p.pdbHoldsUnready(pod):
		return hinder(NotReady, "it is not Ready")
	}
	return Hindrance{}
}

// byChoice is whether the pod's owner has said that two copies must not overlap.
// https://kubernetes.io/docs/concepts/workloads/controllers/deployment/#recreate-deployment
func (p planner) byChoice(pod *corev1.Pod) Hindrance {
	switch w, opted := p.workloadOf(pod), p.optOut(pod, surgeAnnotation); {
	case w.Strategy().Recreates:
		return hinder(Recreates, "its "+w.kind()+" uses the Recreate strategy")
	case w.Strategy().Rolls && w.Strategy().MaxSurge == 0:
		return hinder(NoMaxSurge, "its "+w.kind()+" allows no surge")
	case opted != "":
		return Hindrance{OptedOut, "it has opted out, by " + opted, surgeAnnotation}
	case len(p.exclusiveVolumes(pod)) > 0:
		return hinder(ExclusiveVolume, "it has a volume that only one node can mount")
	}
	return Hindrance{}
}

func (p planner) byFailure(pod *corev1.Pod) Hindrance {
	if surgeJustFailed(pod, p.now) {
		return hinder(InFlux, "its surge has failed")
	} else if refusal := p.patchRefusal(pod); refusal != "" {
		return hinder(InFlux, refusal)
	}
	return Hindrance{}
}

func (p planner) canSurge(pod *corev1.Pod) bool {
	return !p.workloadOf(pod).hasScaledDown(pod) && p.whyNotSurge(pod) == ""
}
