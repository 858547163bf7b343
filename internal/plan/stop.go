package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Stop is one request or two. With both, the pod is deleted only if the eviction fails.
type Stop struct {
	Evicts, Deletes bool
	Options         metav1.DeleteOptions
}

func (p planner) howToStop(step Step) *Stop {
	// The UID spares a namesake, such as a StatefulSet's next pod.
	pod := step.Pod
	stop := &Stop{Options: *metav1.NewPreconditionDeleteOptions(string(pod.UID))}
	stop.Options.GracePeriodSeconds = p.GracePeriod
	if (!isReady(pod) || IsReleased(pod)) && !step.Forced {
		// If it has since turned Ready or been given back, another drain or its ReplicaSet may already count on it.
		stop.Options.Preconditions.ResourceVersion = &pod.ResourceVersion
	}
	stop.Deletes = step.Verb == Delete || p.isEvictionGranted(pod)
	// Only an eviction sets the condition DisruptionTarget, which a Job's podFailurePolicy reads.
	// https://kubernetes.io/docs/concepts/workloads/pods/disruptions/#pod-disruption-conditions
	stop.Evicts = step.Forced || !stop.Deletes
	return stop
}

func (p Policy) stopVerb() Verb {
	if p.DisableEviction {
		return Delete
	}
	return Evict
}
