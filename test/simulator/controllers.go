package simulator

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

const (
	hashLabel = appsv1.DefaultDeploymentUniqueLabelKey
	tick      = 100 * time.Millisecond
)

// runControllers lets each controller act with some chance in each tick, which shuffles the order of events.
func (c *Cluster) runControllers() {
	for sleep(c.ctx, tick) {
		c.mu.Lock()
		for _, set := range c.all("replicasets") {
			if c.random.IntN(2) == 0 {
				c.syncReplicaSet(set.(*appsv1.ReplicaSet))
			}
		}
		for _, o := range c.all("pods") {
			switch pod, dice := o.(*corev1.Pod), c.random.IntN(10); {
			case pod.DeletionTimestamp != nil && dice < 2:
				c.remove("pods", pod)
			case pod.DeletionTimestamp != nil:
			case pod.Spec.NodeName == "" && dice < 5:
				c.schedule(pod)
			case pod.Spec.NodeName != "" && !serves(pod):
				c.start(pod, dice < 1)
			}
		}
		c.mu.Unlock()
	}
}

// syncReplicaSet adopts, then deletes or creates. It deletes the pods that have come least far, as Kubernetes does.
func (c *Cluster) syncReplicaSet(set *appsv1.ReplicaSet) {
	selects := func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && pod.Labels[hashLabel] == set.Labels[hashLabel]
	}
	for _, pod := range c.pods(func(pod *corev1.Pod) bool { return selects(pod) && metav1.GetControllerOf(pod) == nil }) {
		pod = pod.DeepCopy()
		pod.OwnerReferences = slices.DeleteFunc(pod.OwnerReferences, func(o metav1.OwnerReference) bool {
			return o.UID == set.UID
		})
		pod.OwnerReferences = append(pod.OwnerReferences, controllerRef(set, "ReplicaSet"))
		c.store("pods", pod)
	}
	owned := c.pods(func(pod *corev1.Pod) bool { return selects(pod) && metav1.IsControlledBy(pod, set) })
	slices.SortStableFunc(owned, func(a, b *corev1.Pod) int { return progressOf(a) - progressOf(b) })
	missing := int(*set.Spec.Replicas) - len(owned)
	for _, pod := range owned[:max(0, -missing)] {
		c.terminate(pod)
	}
	failure, isBroken := "exceeded quota: pods, requested: pods=1", c.has(set.Name, NotCreated)
	if isBroken {
		failure = `serviceaccount "web" not found`
	}
	for ; missing > 0 && !isBroken && (c.options.Quota == nil || len(c.objects["pods"]) < *c.options.Quota); missing-- {
		pod, record := c.newPod(set), c.records[set.Name]
		record.Created, record.first = record.Created+1, cmp.Or(record.first, pod.Name)
		c.store("pods", pod)
	}
	if isRefused := missing > 0; isRefused != (len(set.Status.Conditions) > 0) ||
		isRefused && set.Status.Conditions[0].Message != failure {
		set = set.DeepCopy()
		if set.Status.Conditions = nil; isRefused {
			set.Status.Conditions = []appsv1.ReplicaSetCondition{
				{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: failure},
			}
		}
		c.store("replicasets", set)
	}
}

func progressOf(pod *corev1.Pod) int {
	switch {
	case pod.Spec.NodeName == "":
		return 0
	case !serves(pod):
		return 1
	}
	return 2
}

// schedule picks any node. It takes a pod with a toleration to tolerate everything.
func (c *Cluster) schedule(pod *corev1.Pod) {
	nodes := slices.DeleteFunc(c.all("nodes"), func(o object) bool {
		return len(pod.Spec.Tolerations) == 0 && o.(*corev1.Node).Spec.Unschedulable ||
			keepsApart(pod) && c.hasSibling(o.GetName(), pod)
	})
	scheduled := corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
	}
	node := ""
	switch room := ptr.Deref(c.options.Room, math.MaxInt); {
	case len(nodes) > 0 && room > 0:
		node, c.options.Room = nodes[c.random.IntN(len(nodes))].GetName(), new(room-1)
	case len(pod.Status.Conditions) == 0:
		scheduled.Status, scheduled.Message = corev1.ConditionFalse, "no node"
		scheduled.Reason = corev1.PodReasonUnschedulable
	case len(nodes) > 0:
		c.noteDoubt(pod, c.surgeOf(pod).asked)
		return
	default:
		return
	}
	pod = pod.DeepCopy()
	pod.Spec.NodeName, pod.Status.Conditions = node, []corev1.PodCondition{scheduled}
	c.store("pods", pod)
}

// keepsApart takes any affinity for anti-affinity to the pod's siblings, by node.
func keepsApart(pod *corev1.Pod) bool { return pod.Spec.Affinity != nil }

func (c *Cluster) hasSibling(node string, pod *corev1.Pod) bool {
	return len(c.pods(func(other *corev1.Pod) bool {
		return other.Spec.NodeName == node && other.Labels["app"] == pod.Labels["app"]
	})) > 0
}

func (c *Cluster) has(app string, kind TroubleKind) bool {
	trouble := c.options.Troubles[app]
	return trouble.Kind == kind && time.Since(c.began) < trouble.For
}

// start plays the kubelet for a pod that is not Ready.
func (c *Cluster) start(pod *corev1.Pod, isDue bool) {
	app, state := pod.Labels["app"], corev1.ContainerState{}
	if len(pod.Status.ContainerStatuses) > 0 {
		state = pod.Status.ContainerStatuses[0].State
	}
	hasLock := func(other *corev1.Pod) bool {
		return other.Labels["app"] == app && other.CreationTimestamp.Time.Before(c.began) && serves(other)
	}
	switch {
	case c.has(app, BadImage), c.has(app, BadFirstImage) && pod.Name == c.records[app].first:
		if state.Waiting != nil {
			return
		}
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}
	case state.Running == nil:
		state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	case isDue && !c.has(app, Sick) && (!c.has(app, Locked) || len(c.pods(hasLock)) == 0):
		c.store("pods", readySince(pod, time.Now()))
		return
	default:
		c.noteDoubt(pod, state.Running.StartedAt.Time)
		return
	}
	pod = pod.DeepCopy()
	if pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: state}}; state.Running != nil {
		pod.Status.Phase = corev1.PodRunning
	}
	c.store("pods", pod)
}

func (c *Cluster) terminate(pod *corev1.Pod) {
	if pod.DeletionTimestamp == nil {
		pod = pod.DeepCopy()
		pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(corev1.DefaultTerminationGracePeriodSeconds * time.Second)))
		c.store("pods", pod)
	}
}

func (c *Cluster) newPod(set *appsv1.ReplicaSet) *corev1.Pod {
	return &corev1.Pod{
		Spec:   set.Spec.Template.Spec,
		Status: corev1.PodStatus{Phase: corev1.PodPending}, ObjectMeta: metav1.ObjectMeta{
			Namespace: Namespace, Name: fmt.Sprint(set.Name, "-", len(c.changes)), CreationTimestamp: metav1.Now(),
			Labels: labels.Merge(set.Spec.Template.Labels, set.Labels), Annotations: set.Spec.Template.Annotations,
			OwnerReferences: []metav1.OwnerReference{controllerRef(set, "ReplicaSet")},
		},
	}
}

func controllerRef(owner metav1.Object, kind string) metav1.OwnerReference {
	return *metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))
}

func readySince(pod *corev1.Pod, since time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
		{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)},
	}}
	return pod
}

func serves(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
