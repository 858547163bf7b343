package evacuate

import (
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A listing is what was read of one namespace.
type listing struct {
	pods         []*corev1.Pod
	replicaSets  []*appsv1.ReplicaSet
	deployments  []*appsv1.Deployment
	statefulSets []*appsv1.StatefulSet
	claims       []*corev1.PersistentVolumeClaim
	selectors
	// nodes are by name. They are read only where a pod with placement rules cannot be scheduled.
	nodes map[string]*corev1.Node
}

// selectors are the objects that pick pods by their labels.
type selectors struct {
	budgets  []policyv1.PodDisruptionBudget
	services []corev1.Service
	policies []networkingv1.NetworkPolicy
}

// A survey is a listing, sorted by pod.
type survey struct {
	pods map[types.UID]*corev1.Pod
	// workloads is keyed by the UIDs of their pods.
	workloads       map[types.UID]*workload
	exclusiveClaims sets.Set[string]
	index
	hashSelectors []labels.Selector
	nodes         map[string]*corev1.Node
	// sums are by the budget's name.
	sums sync.Map
}

func newSurvey(l listing) *survey {
	s := &survey{pods: map[types.UID]*corev1.Pod{}, workloads: groupByWorkload(l), exclusiveClaims: sets.New[string](), nodes: l.nodes}
	for _, pod := range l.pods {
		s.pods[pod.UID] = pod
	}
	for _, claim := range l.claims {
		if isExclusive(claim) {
			s.exclusiveClaims.Insert(claim.Name)
		}
	}
	budgets := make([]budget, len(l.budgets))
	for i, b := range l.budgets {
		budgets[i] = budget{name: b.Name, spec: b.Spec, status: b.Status, selector: parseSelector(b.Spec.Selector), requires: requiredLabel(b.Spec.Selector)}
		s.noteSelector(b.Spec.Selector)
	}
	s.index = newIndex(budgets, l.pods)
	for _, service := range l.services {
		s.noteSelector(&metav1.LabelSelector{MatchLabels: service.Spec.Selector})
	}
	for _, policy := range l.policies {
		for _, selector := range podSelectorsOf(policy.Spec) {
			s.noteSelector(selector)
		}
	}
	return s
}

// groupByWorkload gives every pod a workload, if only one of its own.
func groupByWorkload(l listing) map[types.UID]*workload {
	controllers, byHash := controllersOf(l)
	byPod := map[types.UID]*workload{}
	for _, pod := range l.pods {
		w := unreadWorkload(pod)
		if isReleased(pod) {
			w = releasedFrom(pod, controllers, byHash[hashOf(pod)])
		}
		if controllers[w.uid] == nil {
			controllers[w.uid] = w
		}
		w = controllers[w.uid]
		w.pods = append(w.pods, pod)
		byPod[pod.UID] = w
	}
	return byPod
}

// controllersOf has the workloads that were read, by the UIDs of their controllers, and the ReplicaSets that a pod can be released from.
func controllersOf(l listing) (controllers map[types.UID]*workload, byHash map[string][]*appsv1.ReplicaSet) {
	controllers, byHash = map[types.UID]*workload{}, map[string][]*appsv1.ReplicaSet{}
	for _, d := range l.deployments {
		if d.DeletionTimestamp == nil {
			controllers[d.UID] = &workload{
				kind: "Deployment", name: d.Name, uid: d.UID, wanted: d.Spec.Replicas, selector: d.Spec.Selector,
				minReady: time.Duration(d.Spec.MinReadySeconds) * time.Second, deployment: d, replicaSets: map[string]*appsv1.ReplicaSet{},
			}
		}
	}
	for _, set := range l.replicaSets {
		hash := set.Spec.Selector.MatchLabels[hashLabel]
		if hash == "" || set.DeletionTimestamp != nil {
			continue
		}
		if owner := metav1.GetControllerOfNoCopy(set); owner != nil && controllers[owner.UID] != nil {
			controllers[set.UID] = controllers[owner.UID]
		} else {
			// After `kubectl delete --cascade=orphan`, the ReplicaSet carries on with the surges that have begun.
			controllers[set.UID] = &workload{
				kind: "ReplicaSet", name: set.Name, uid: set.UID, wanted: set.Spec.Replicas,
				minReady: time.Duration(set.Spec.MinReadySeconds) * time.Second, replicaSets: map[string]*appsv1.ReplicaSet{},
			}
		}
		controllers[set.UID].replicaSets[hash], byHash[hash] = set, append(byHash[hash], set)
	}
	for _, set := range l.statefulSets {
		controllers[set.UID] = &workload{
			kind: "StatefulSet", name: set.Name, uid: set.UID, wanted: set.Spec.Replicas, selector: set.Spec.Selector, template: &set.Spec.Template,
		}
	}
	return controllers, byHash
}

// releasedFrom is the pod's Deployment or, if that is gone, the ReplicaSet that would have the pod back.
func releasedFrom(pod *corev1.Pod, controllers map[types.UID]*workload, sameHash []*appsv1.ReplicaSet) *workload {
	for _, owner := range pod.OwnerReferences {
		if w := controllers[owner.UID]; w != nil && w.replicaSets != nil {
			return w
		}
	}
	for _, set := range sameHash {
		if parseSelector(set.Spec.Selector).Matches(labelsBeforeRelease(pod)) {
			return controllers[set.UID]
		}
	}
	return unreadWorkload(pod)
}
