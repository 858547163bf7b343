package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

const notReadyCause = "a new pod is not Ready, and may be sick or waiting for a lock that the old pod holds"

// missingReasons are the kubelet's for a container that lacks its image or configuration.
var missingReasons = []string{
	"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError",
}

// whatIsMissing is the kubelet's reason, or empty.
func whatIsMissing(pod *corev1.Pod) string {
	for _, c := range containersOf(pod) {
		if c.State.Waiting != nil && slices.Contains(missingReasons, c.State.Waiting.Reason) {
			return c.State.Waiting.Reason
		}
	}
	return ""
}

// cannotStart is whether the scheduler or the kubelet has said so.
func cannotStart(pod *corev1.Pod) bool {
	return HasNoPlace(pod) && hasDefaultScheduler(pod) || lacksImage(pod)
}

// lacksImage is true of one that lacks its configuration too.
func lacksImage(pod *corev1.Pod) bool { return !isReady(pod) && whatIsMissing(pod) != "" }

// whyNotCreated is the failure of the pod's ReplicaSet, if that lacks a pod.
func (n *Namespace) whyNotCreated(pod *corev1.Pod) string {
	w := n.workloadOf(pod)
	if set := w.replicaSets[HashOf(pod)]; set != nil && n.failures[set.UID] != "" && w.uncreated(HashOf(pod)) > 0 {
		return n.failures[set.UID]
	}
	return ""
}

// whyNeverCreated leaves out a quota's refusal, which an eviction or another turn can mend.
func (n *Namespace) whyNeverCreated(pod *corev1.Pod) string {
	if failure := n.whyNotCreated(pod); quotaIn(failure) == "" {
		return failure
	}
	return ""
}

// replacementsOf are the pods of a released one's ReplicaSet that are not Ready, and may be for one of its releases.
func (p planner) replacementsOf(pod *corev1.Pod) []*corev1.Pod {
	w := p.workloadOf(pod)
	return matching(w.owned, func(other *corev1.Pod) bool {
		return !isReady(other) && HashOf(other) == HashOf(pod) &&
			slices.ContainsFunc(w.released, func(old *corev1.Pod) bool { return mayBeFor(old)(other) })
	})
}

// mayBeFor allows for a release that was dated by a clock that is ahead of the cluster's.
func mayBeFor(released *corev1.Pod) func(replacement *corev1.Pod) bool {
	earliest := releasedAt(released).Add(-stopSlack)
	return func(replacement *corev1.Pod) bool { return createdSince(replacement, earliest) }
}

// isStuck picks, for each replacement that cannot start, the last written of the released pods that it may be for.
// Siblings count on that pod to serve on. An earlier one will not do, since its drain may be evicting it on what it
// saw before the later release.
func (p planner) isStuck(pod *corev1.Pod) bool {
	w, uncreated := p.workloadOf(pod), 0
	stuck := matching(p.replacementsOf(pod), cannotStart)
	if p.whyNeverCreated(pod) != "" {
		uncreated = w.uncreated(HashOf(pod))
	}
	if len(stuck)+uncreated == 0 {
		return false
	}
	// Each pod takes the oldest that it can, which leaves the younger ones to pods that were released later.
	slices.SortFunc(stuck, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	released := withHash(w.released, HashOf(pod))
	slices.SortStableFunc(released, writtenLastFirst)
	for place, old := range released {
		i := slices.IndexFunc(stuck, mayBeFor(old))
		if old == pod {
			return place < uncreated || i >= 0
		} else if place >= uncreated && i >= 0 {
			stuck = slices.Delete(stuck, i, i+1)
		}
	}
	return false
}

// writtenLastFirst goes by the API server's order, which no clock can upset. A pod of a forecast has no place in it.
func writtenLastFirst(a, b *corev1.Pod) int {
	order, _ := resourceversion.CompareResourceVersion(b.ResourceVersion, a.ResourceVersion)
	return order
}

// whyCannotStart is empty unless a released pod's replacement lacks something other than a node or a quota.
func (p planner) whyCannotStart(pod *corev1.Pod) string {
	if failure := p.whyNeverCreated(pod); failure != "" {
		return "its ReplicaSet cannot create a replacement: " + failure
	}
	for _, replacement := range p.replacementsOf(pod) {
		if reason := whatIsMissing(replacement); reason != "" {
			return "replacement " + replacement.Name + " cannot start, for " + reason + ": mend its image or configuration"
		}
	}
	return ""
}

// haveRunInVain is whether all of the pods have had the surge timeout to become Ready. One that has run may be
// waiting for an old pod's lock, and one that has not for its volume or device. One that is nominated for a
// node waits only for the scheduler and its victims.
func (p planner) haveRunInVain(pods []*corev1.Pod) bool {
	return len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		hasNotRun := len(containersOf(pod)) > 0 && !slices.ContainsFunc(containersOf(pod), hasRun)
		mayAwaitOldPod := !hasNotRun || mountsClaim(pod) || len(pod.Spec.ResourceClaims) > 0
		isNominated := pod.Spec.NodeName == "" && pod.Status.NominatedNodeName != ""
		return isNominated || !mayAwaitOldPod || p.now.Sub(triesSince(pod)) < p.SurgeTimeout
	})
}

func hasRun(c corev1.ContainerStatus) bool { return c.State.Waiting == nil || c.RestartCount > 0 }

// triesSince leaves out the time that the pod lacked a node or an image, and that before it last was Ready.
func triesSince(pod *corev1.Pod) time.Time {
	times := []time.Time{pod.CreationTimestamp.Time, conditionOf(pod, corev1.PodScheduled).LastTransitionTime.Time}
	for _, c := range containersOf(pod) {
		if c.State.Running != nil && c.RestartCount == 0 {
			times = append(times, c.State.Running.StartedAt.Time)
		}
	}
	if since, ready := ReadySince(pod); !ready && !hasRestarted(pod) {
		times = append(times, since)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
