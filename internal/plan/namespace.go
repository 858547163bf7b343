package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/placement"
)

// SelectorsMaxAge is how old a list may be of objects that seldom change: Selectors, and Nodes.
const SelectorsMaxAge = 10 * time.Second

// Objects are what was read of one namespace.
type Objects struct {
	Pods         []*corev1.Pod
	ReplicaSets  []*appsv1.ReplicaSet
	Deployments  []*appsv1.Deployment
	Rollouts     []*Rollout
	StatefulSets []*appsv1.StatefulSet
	Claims       []*corev1.PersistentVolumeClaim
	Selectors
}

// Selectors are the objects that pick pods by their labels.
type Selectors struct {
	PDBs     []policyv1.PodDisruptionBudget
	Services []corev1.Service
	Policies []networkingv1.NetworkPolicy
	Balancers
}

// A Namespace is Objects, sorted by pod.
type Namespace struct {
	// Err is why it could not be read. That never means that a pod has no workload.
	Err error

	// Quotas are read only where NeedsQuotas says so.
	Quotas []corev1.ResourceQuota

	// controllers have no pods, and are by UID. byHash has the ReplicaSets that a pod can be released from.
	controllers map[types.UID]*workloadPods
	byHash      map[string][]*appsv1.ReplicaSet
	// failures say why a ReplicaSet, by its UID, cannot create a pod.
	failures map[types.UID]string

	pods map[types.UID]*corev1.Pod
	// workloads is keyed by the UIDs of their pods.
	workloads       map[types.UID]*workloadPods
	exclusiveClaims sets.Set[string]
	// hashSelectors can tell a pod with its hash from one without.
	hashSelectors []labels.Selector
	// unplaced are the pods for which the default scheduler has found no node. surged are or were released.
	unplaced, surged []*corev1.Pod
	pdbIndex
	routes
}

// NewNamespace gives every pod a workload, if only one of its own.
func NewNamespace(objects Objects) *Namespace {
	n := Namespace{exclusiveClaims: sets.New[string](), hashSelectors: objects.byHash(), failures: map[types.UID]string{}}
	n.controllers, n.byHash = objects.controllers()
	n.routes = objects.routes()
	for _, claim := range objects.Claims {
		if isExclusive(claim) {
			n.exclusiveClaims.Insert(claim.Name)
		}
	}
	// https://kubernetes.io/docs/concepts/workloads/controllers/deployment/#failed-deployment
	for _, set := range objects.ReplicaSets {
		for _, c := range set.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
				n.failures[set.UID] = c.Message
			}
		}
	}
	return n.with(objects.Pods, objects.PDBs)
}

// with is a copy that has these pods and PodDisruptionBudgets, and no others.
func (n Namespace) with(pods []*corev1.Pod, budgets []policyv1.PodDisruptionBudget) *Namespace {
	n.pods, n.workloads = make(map[types.UID]*corev1.Pod, len(pods)), make(map[types.UID]*workloadPods, len(pods))
	n.unplaced, n.surged = nil, nil
	byOwner := map[types.UID]*workloadPods{}
	for _, pod := range pods {
		owner := controllerOrSelf(pod)
		if IsReleased(pod) {
			owner.UID = cmp.Or(releasedFrom(pod, n.controllers, n.byHash[HashOf(pod)]), owner.UID)
		}
		controller := n.controllers[owner.UID]
		if controller == nil {
			controller = &workloadPods{Workload: plainWorkload{owner: owner}}
		}
		if owner = controller.Owner(); byOwner[owner.UID] == nil {
			byOwner[owner.UID] = new(*controller)
			byOwner[owner.UID].revisions = maps.Clone(controller.revisions)
		}
		w := byOwner[owner.UID].revisionOf(pod)
		w.add(pod)
		n.pods[pod.UID], n.workloads[pod.UID] = pod, w
		if HasNoPlace(pod) && hasDefaultScheduler(pod) {
			n.unplaced = append(n.unplaced, pod)
		}
		if wasReleased(pod) {
			n.surged = append(n.surged, pod)
		}
	}
	n.pdbIndex = newPDBIndex(budgets, pods, n.healthOf)
	return &n
}

func (n *Namespace) workloadOf(pod *corev1.Pod) *workloadPods { return n.workloads[pod.UID] }

// Unplaced lists the siblings of the given pods for which the scheduler has found no node, where a step or
// its reason depends on why.
func (n *Namespace) Unplaced(pods []*corev1.Pod) []*corev1.Pod {
	return matching(n.unplaced, func(waiting *corev1.Pod) bool {
		w := n.workloadOf(waiting)
		return (len(w.released) > 0 || placement.MayObstructItself(waiting)) &&
			slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return n.workloadOf(pod) == w })
	})
}

// EachSelector visits those that pick the pods on which a pod's step depends. That of a workload which was not read
// is nil. The pods of a Job or a DaemonSet need none, since whatever picks one of them picks its siblings.
func (n *Namespace) EachSelector(visit func(*corev1.Pod, *metav1.LabelSelector)) {
	for _, pod := range n.pods {
		if w := n.workloadOf(pod); IsReleased(pod) || !slices.Contains([]string{"Pod", "Job", "DaemonSet"}, w.kind()) {
			visit(pod, w.Spec().Selector)
		}
		if len(n.Quotas) > 0 {
			// Any other pod's surge may be using the room.
			visit(pod, nil)
		}
		for _, selector := range placement.Selectors(pod) {
			visit(pod, selector)
		}
		for _, b := range n.covering(pod) {
			visit(pod, b.Spec.Selector)
		}
	}
}

func (o Objects) controllers() (byUID map[types.UID]*workloadPods, byHash map[string][]*appsv1.ReplicaSet) {
	byUID, byHash = map[types.UID]*workloadPods{}, map[string][]*appsv1.ReplicaSet{}
	for _, d := range o.Deployments {
		if d.DeletionTimestamp == nil {
			byUID[d.UID] = &workloadPods{Workload: deployment{d}, replicaSets: map[string]*appsv1.ReplicaSet{}}
		}
	}
	for _, r := range o.Rollouts {
		if r.DeletionTimestamp == nil {
			byUID[r.UID] = &workloadPods{
				Workload: rollout{r}, replicaSets: map[string]*appsv1.ReplicaSet{}, revisions: map[string]*workloadPods{},
			}
		}
	}
	for _, set := range o.ReplicaSets {
		if set.DeletionTimestamp != nil {
			continue
		}
		selected, parent := set.Spec.Selector.MatchLabels, metav1.GetControllerOfNoCopy(set)
		hash := cmp.Or(selected[RolloutHashLabel], selected[HashLabel])
		if hash != "" && parent != nil && byUID[parent.UID] != nil && byUID[parent.UID].replicaSets != nil {
			byUID[set.UID] = byUID[parent.UID]
		} else {
			byUID[set.UID] = replicaSetAlone(set, hash)
		}
		if hash != "" {
			byUID[set.UID].replicaSets[hash] = set
			byHash[hash] = append(byHash[hash], set)
		}
	}
	for _, set := range o.StatefulSets {
		spec := Spec{Replicas: set.Spec.Replicas, Selector: set.Spec.Selector, Template: &set.Spec.Template}
		byUID[set.UID] = &workloadPods{Workload: plainWorkload{appsOwner("StatefulSet", set), spec}}
	}
	return byUID, byHash
}

// replicaSetAlone is one that belongs to no Deployment or Rollout that was read.
func replicaSetAlone(set *appsv1.ReplicaSet, hash string) *workloadPods {
	spec := Spec{Replicas: set.Spec.Replicas, Selector: set.Spec.Selector, MinReady: seconds(set.Spec.MinReadySeconds)}
	w := &workloadPods{
		Workload: plainWorkload{appsOwner("ReplicaSet", set), spec}, parent: metav1.GetControllerOfNoCopy(set),
	}
	if hash != "" {
		// After `kubectl delete --cascade=orphan`, it carries on with the surges that have begun.
		w.replicaSets = map[string]*appsv1.ReplicaSet{}
	}
	return w
}

// releasedFrom is the pod's workload or, if that is gone, a ReplicaSet that would have the pod back, or else empty.
func releasedFrom(pod *corev1.Pod, controllers map[types.UID]*workloadPods, sameHash []*appsv1.ReplicaSet) types.UID {
	for _, owner := range pod.OwnerReferences {
		if w := controllers[owner.UID]; w != nil && w.replicaSets != nil {
			return owner.UID
		}
	}
	for _, set := range sameHash {
		if selects(placement.ParseSelector(set.Spec.Selector), pod) {
			return set.UID
		}
	}
	return ""
}

func (s Selectors) byHash() (found []labels.Selector) {
	note := func(selector *metav1.LabelSelector) {
		isHash := func(r metav1.LabelSelectorRequirement) bool { return r.Key == HashLabel }
		if selector != nil && (labels.Set(selector.MatchLabels).Has(HashLabel) ||
			slices.ContainsFunc(selector.MatchExpressions, isHash)) {
			found = append(found, placement.ParseSelector(selector))
		}
	}
	for _, b := range s.PDBs {
		note(b.Spec.Selector)
	}
	for _, service := range s.Services {
		note(&metav1.LabelSelector{MatchLabels: service.Spec.Selector})
	}
	for _, policy := range s.Policies {
		var peers []networkingv1.NetworkPolicyPeer
		for _, rule := range policy.Spec.Ingress {
			peers = append(peers, rule.From...)
		}
		for _, rule := range policy.Spec.Egress {
			peers = append(peers, rule.To...)
		}
		for _, peer := range append(peers, networkingv1.NetworkPolicyPeer{PodSelector: &policy.Spec.PodSelector}) {
			note(peer.PodSelector)
		}
	}
	return found
}
