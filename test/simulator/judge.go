package simulator

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Settings are those of the drains, as their user has set them.
type Settings struct {
	SurgeTimeout      time.Duration
	EvictAfterTimeout bool
	// Forced is when all pods' time is up. It is zero if the machines stay.
	Forced time.Time
	// Skew is the most by which a drainer's clock, or a timestamp that is cut to seconds, may be off.
	Skew time.Duration
}

// A Reason is why a pod that served could be stopped before its replacement was available.
type Reason string

// The reasons. The simulator finds them in its own state, and reads nothing that the drainer says.
const (
	CannotSurge Reason = "it cannot be surged"
	InTheWay    Reason = "it is in its replacement's way"
	MayBeInWay  Reason = "after the surge timeout, it may be in its replacement's way"
	TimeIsUp    Reason = "its time is up"
	NoReason    Reason = "none"
)

// An EarlyStop is a pod that the client has stopped with no replacement.
type EarlyStop struct {
	Reason Reason
	// What is for people.
	What string
}

// A surge is what the simulator has seen of one Deployment's.
type surge struct {
	// replaced counts the pods that were stopped with a replacement, which no other can then claim.
	replaced int
	// asked is when the client first tried to patch one of its pods.
	asked time.Time
	// doubted is whether a new pod has been, for the surge timeout, in a state for which an old one could be to blame.
	doubted bool
}

// EarlyStops are in their order.
func (c *Cluster) EarlyStops() []EarlyStop {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.earlyStops)
}

func (c *Cluster) surgeOf(pod *corev1.Pod) *surge {
	app := pod.Labels["app"]
	if c.surges[app] == nil {
		c.surges[app] = &surge{}
	}
	return c.surges[app]
}

// judge is called just before the client stops a pod.
func (c *Cluster) judge(pod *corev1.Pod) {
	if !serves(pod) {
		return
	}
	s, app := c.surgeOf(pod), pod.Labels["app"]
	successors := c.pods(func(other *corev1.Pod) bool {
		return other != pod && other.Labels["app"] == app && !other.CreationTimestamp.Time.Before(c.began) && serves(other)
	})
	if len(successors) > s.replaced {
		s.replaced++
		return
	}
	what := fmt.Sprintf("%s on %s, after %s", pod.Name, pod.Spec.NodeName, time.Since(c.began))
	c.earlyStops = append(c.earlyStops, EarlyStop{c.reasonFor(pod), what})
}

func (c *Cluster) reasonFor(pod *corev1.Pod) Reason {
	settings, s := c.options.Settings, c.surgeOf(pod)
	deployment := c.objects["deployments"][pod.Labels["app"]].(*appsv1.Deployment)
	machineGoes, hasTimedOut := !settings.Forced.IsZero(), !s.asked.IsZero() && c.hasLasted(s.asked)
	switch {
	case deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType, c.options.Denies,
		deployment.Spec.Template.Labels["lifeboat/surge"] == "false":
		return CannotSurge
	case c.options.Quota != nil && *c.options.Quota <= c.firstPods+c.lentForGood(), c.isOnEveryNode(pod):
		return InTheWay
	case machineGoes && time.Until(settings.Forced) <= settings.Skew, settings.EvictAfterTimeout && hasTimedOut:
		return TimeIsUp
	case machineGoes && hasTimedOut && s.doubted:
		return MayBeInWay
	}
	return NoReason
}

func (c *Cluster) hasLasted(since time.Time) bool {
	return time.Since(since) >= c.options.Settings.SurgeTimeout-c.options.Settings.Skew
}

// lentForGood counts the replacements of pods that ask to wait, whose room in the quota no other pod gets in time.
func (c *Cluster) lentForGood() int {
	return len(c.pods(func(pod *corev1.Pod) bool {
		return pod.Annotations["lifeboat/wait"] == "true" && !pod.CreationTimestamp.Time.Before(c.began)
	}))
}

// isOnEveryNode is whether the pod's workload has fewer open nodes than replicas, which keep apart.
func (c *Cluster) isOnEveryNode(pod *corev1.Pod) bool {
	open := slices.DeleteFunc(c.all("nodes"), func(o object) bool { return o.(*corev1.Node).Spec.Unschedulable })
	return keepsApart(pod) && len(open) > 0 && !slices.ContainsFunc(open, func(node object) bool {
		return !c.hasSibling(node.GetName(), pod)
	})
}

// noteDoubt is for a new pod that runs and is not Ready, or that has no node although one would take it.
// The doubt outlasts the pod, which its ReplicaSet deletes when it gets the old one back.
func (c *Cluster) noteDoubt(pod *corev1.Pod, since time.Time) {
	if c.hasLasted(since) {
		c.surgeOf(pod).doubted = true
	}
}
