package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Neighbours names the namespaces that have not been read, and have a pod that the node's exclusion could cut off.
// It is empty unless that exclusion is in sight.
func (s Snapshot) Neighbours() (names []string) {
	if !slices.ContainsFunc(s.Pods, func(pod *corev1.Pod) bool { return IsSurging(pod) && s.isCutOffByExclusion(pod) }) {
		return nil
	}
	for _, pod := range s.Pods {
		if s.Namespaces[pod.Namespace] == nil && isReady(pod) && !IsDaemon(pod) && !slices.Contains(names, pod.Namespace) {
			names = append(names, pod.Namespace)
		}
	}
	return names
}

// isCutOffByExclusion passes over a DaemonSet's pod, whose siblings serve on the other nodes.
func (s Snapshot) isCutOffByExclusion(pod *corev1.Pod) bool {
	n := s.Namespaces[pod.Namespace]
	return n != nil && (n.Err != nil || n.needsItsNodeBalanced(pod)) && isReady(pod) && !IsDaemon(pod)
}

// excludeTogether keeps the node in its load balancers until each pod that they reach through it is replaced, or has
// to stop. If one stays, or keeps the others for the surge timeout, they go as if there were no balancer to tell.
func (s Snapshot) excludeTogether(steps []Step) {
	if !slices.ContainsFunc(steps, func(step Step) bool { return step.Verb == Exclude }) {
		return
	}
	awaited := slices.DeleteFunc(slices.Clone(steps), func(other Step) bool {
		return !s.isCutOffByExclusion(other.Pod) || other.Replaced && !other.Lingers() || other.stops() && other.last
	})
	for i, step := range steps {
		if step.Verb != Exclude || len(awaited) == 0 {
			continue
		}
		p := *step.by
		next := linger("it is replaced, and its node stays in load balancers until " + Name(awaited[0].Pod) + " is too")
		for _, other := range awaited {
			isStuck := !other.Replaced && !other.Writes() && p.now.Sub(releasedAt(step.Pod)) >= p.SurgeTimeout
			if !other.KeepsNodeBusy() || isStuck {
				p.staying = "pod " + Name(other.Pod)
			}
		}
		if p.staying != "" {
			next = p.next(step.Pod)
		}
		next.Pod, next.by, next.tier = step.Pod, step.by, step.tier
		steps[i] = next
	}
}
