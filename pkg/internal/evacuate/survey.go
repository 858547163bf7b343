package evacuate

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// nodes is read only where a pod's anti-affinity calls for it.
	nodes []metav1.PartialObjectMetadata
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
	hashSelectors []hashSelector
	nodes         []metav1.PartialObjectMetadata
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
		s.noteSelector("budget "+b.Name, b.Spec.Selector)
	}
	s.index = newIndex(budgets, l.pods)
	for _, service := range l.services {
		s.noteSelector("Service "+service.Name, &metav1.LabelSelector{MatchLabels: service.Spec.Selector})
	}
	for _, policy := range l.policies {
		for _, selector := range podSelectorsOf(policy.Spec) {
			s.noteSelector("NetworkPolicy "+policy.Name, selector)
		}
	}
	return s
}

// groupByWorkload gives every pod a workload, if only one of its own.
func groupByWorkload(l listing) map[types.UID]*workload {
	deployments, controllers := map[types.UID]*workload{}, map[types.UID]*workload{}
	for _, d := range l.deployments {
		if d.DeletionTimestamp == nil {
			deployments[d.UID] = &workload{
				kind: "Deployment", name: d.Name, uid: d.UID, wanted: d.Spec.Replicas, selector: d.Spec.Selector,
				deployment: d, replicaSets: map[string]*appsv1.ReplicaSet{},
			}
		}
	}
	for _, set := range l.replicaSets {
		// A ReplicaSet that does not select by the hash would adopt a released pod straight away.
		owner, hash := metav1.GetControllerOfNoCopy(set), set.Spec.Selector.MatchLabels[hashLabel]
		if owner != nil && deployments[owner.UID] != nil && hash != "" && set.DeletionTimestamp == nil {
			controllers[set.UID] = deployments[owner.UID]
			controllers[set.UID].replicaSets[hash] = set
		}
	}
	for _, set := range l.statefulSets {
		controllers[set.UID] = &workload{kind: "StatefulSet", name: set.Name, uid: set.UID, wanted: set.Spec.Replicas, selector: set.Spec.Selector}
	}
	byPod := map[types.UID]*workload{}
	for _, pod := range l.pods {
		w := unreadWorkload(pod)
		if controllers[w.uid] == nil {
			controllers[w.uid] = w
		}
		w = controllers[w.uid]
		for _, owner := range pod.OwnerReferences {
			if isReleased(pod) && deployments[owner.UID] != nil {
				w = deployments[owner.UID]
			}
		}
		w.pods = append(w.pods, pod)
		byPod[pod.UID] = w
	}
	return byPod
}
