package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A tier is a pod's place in the order in which those of a node are stopped.
type tier int

const (
	ordinary tier = iota
	critical
	// awaitsEmptyNode is for a pod whose successor cannot start, or cannot stay, before the machine goes.
	awaitsEmptyNode
	// servesNode is for a pod that others may need for their volumes or network.
	servesNode
)

func (p planner) tierOf(pod *corev1.Pod) tier {
	isNodeCritical := ptr.Deref(pod.Spec.Priority, 0) >= nodeCriticalPriority
	switch {
	case !IsDaemon(pod) && (isNodeCritical || p.isPinned(pod)) && !mountsClaim(pod):
		return servesNode
	case IsCritical(pod):
		return critical
	}
	return ordinary
}

// goesLast keeps a critical pod for half of its time at most, so that its siblings can still go one by one.
func (p planner) goesLast(pod *corev1.Pod) bool {
	tier := p.tierOf(pod)
	return tier == servesNode ||
		tier == critical && (!p.machineGoes() || p.now.Sub(p.TurnCame) < p.ForcedAt(pod).Sub(p.now))
}

// inOrderOfTier is the one filter that depends on the steps of the node's other pods.
func inOrderOfTier(wanted []Step) []Step {
	steps := slices.Clone(wanted)
	for i, step := range wanted {
		stays := func(other Step) bool { return other.Verb == Unmovable && !other.Expendable }
		switch {
		case !step.last:
			continue
		case step.tier == servesNode && !step.Replaced && !step.by.machineGoes() && slices.ContainsFunc(wanted, stays):
			steps[i].Verb, steps[i].Reason = Unmovable, "pods that stay on its node may need it"
		case slices.ContainsFunc(wanted, step.waitsFor):
			steps[i].Verb, steps[i].Reason = Blocked, "it goes last, once the node's other pods have stopped"
		default:
			continue
		}
		steps[i].Forced, steps[i].Patches = false, nil
	}
	return steps
}

func (s Step) waitsFor(other Step) bool {
	p := s.by
	isBlocked := other.Verb == Blocked || other.stops() && p.Refused.Has(other.Pod.UID)
	switch {
	case !other.KeepsNodeBusy() || other.tier >= s.tier:
		return false
	case s.tier == critical:
		// What holds the other pod may be waiting for this one.
		return !isBlocked && !other.Stuck
	case s.tier == servesNode && !p.machineGoes() && isBlocked && !other.KeepsReady && p.whyWait(other.Pod, p.now) == "":
		return p.now.Sub(p.TurnCame) < p.SurgeTimeout
	}
	return true
}

// stopsWithMachine is whether the pod gets a shutdown in the DaemonSets' phase. That is for their pods, and for one
// that serves its node and has been started there again. One that tolerates the seal would come straight back.
// https://kubernetes.io/docs/concepts/workloads/controllers/daemonset/#taints-and-tolerations
func (p planner) stopsWithMachine(pod *corev1.Pod) bool {
	if !IsDaemon(pod) {
		return !p.OnlyHeld && createdSince(pod, p.Cordoned.Add(time.Second)) && toleratesCordon(pod) && !toleratesSeal(pod) &&
			!p.Ignores(pod) && p.isPinned(pod) && !mountsClaim(pod) && !p.namesItsNode(pod)
	}
	return !IsFinished(pod) && !toleratesSeal(pod) &&
		waitRequest(pod, p.now) == "" && annotation(pod.Annotations, daemonEvictionAnnotation) != "false"
}

const withMachineReason = "it serves its node, and is stopped last, before the machine goes"

// nextWithMachine goes past a PodDisruptionBudget, which the machine's going would break a moment later.
func (p planner) nextWithMachine(pod *corev1.Pod) (step Step) {
	switch {
	case !p.StopsDaemons && IsDaemon(pod):
		step = do(Ignore, p.whyIgnore(pod))
	case !p.StopsDaemons:
		step = do(Ignore, "it serves its node, and has been started there again")
	case isTerminating(pod):
		step = terminating{p, pod}.next()
	default:
		step = Step{Verb: Delete, Forced: true, Reason: withMachineReason, last: true}
	}
	step.StopsWithMachine = true
	return step
}
