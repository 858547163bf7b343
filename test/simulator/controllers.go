package simulator

import (
	"fmt"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
			case pod.Spec.NodeName != "" && !serves(pod) && dice < 1:
				c.store("pods", readySince(pod, time.Now()))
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
	for ; missing > 0 && (c.options.Quota == nil || len(c.objects["pods"]) < *c.options.Quota); missing-- {
		c.records[set.Name].Created++
		c.store("pods", c.newPod(set))
	}
	if isRefused := missing > 0; isRefused != (len(set.Status.Conditions) > 0) {
		set = set.DeepCopy()
		if set.Status.Conditions = nil; isRefused {
			set.Status.Conditions = []appsv1.ReplicaSetCondition{
				{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota: pods"},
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
		spec := o.(*corev1.Node).Spec
		return len(pod.Spec.Tolerations) == 0 && (spec.Unschedulable || len(spec.Taints) > 0)
	})
	room := ptr.Deref(c.options.Room, math.MaxInt)
	if len(nodes) > 0 && room > 0 {
		pod = pod.DeepCopy()
		pod.Spec.NodeName, c.options.Room = nodes[c.random.IntN(len(nodes))].GetName(), new(room-1)
		c.store("pods", pod)
	}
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
			Labels: set.Labels, Annotations: set.Spec.Template.Annotations,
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
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}
