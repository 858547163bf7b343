package placement

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
)

// Objects are what was read of a cluster. NeedsOf says which of the optional ones an answer depends on.
type Objects struct {
	Nodes     []*corev1.Node
	Residents []*Resident

	Namespaces []corev1.Namespace
	// Without Storage or ResourceClaims, a pod's claims keep it off no node.
	Storage        *Storage
	ResourceClaims map[types.NamespacedName]*resourcev1.ResourceClaim
	// Unread names the kinds that were needed, but may not be listed.
	Unread []string
}

// Needs are the optional objects that are worth reading.
type Needs struct {
	Namespaces, Storage bool
	// ResourceClaimsIn names namespaces.
	ResourceClaimsIn []string
}

// NeedsOf is for questions about those pods.
func NeedsOf(pods []*corev1.Pod, residents []*Resident) (needs Needs) {
	for _, pod := range pods {
		needs.Storage = needs.Storage || slices.ContainsFunc(pod.Spec.Volumes, isAttachable)
		needs.Namespaces = needs.Namespaces ||
			slices.ContainsFunc(slices.Concat(AffinityTerms(pod)), func(t corev1.PodAffinityTerm) bool {
				return t.NamespaceSelector != nil && t.NamespaceSelector.Size() > 0
			})
		if len(pod.Spec.ResourceClaims) > 0 && !slices.Contains(needs.ResourceClaimsIn, pod.Namespace) {
			needs.ResourceClaimsIn = append(needs.ResourceClaimsIn, pod.Namespace)
		}
	}
	needs.Namespaces = needs.Namespaces || slices.ContainsFunc(residents, func(r *Resident) bool {
		return slices.ContainsFunc(r.repels, term.selectsNamespaces)
	})
	slices.Sort(needs.ResourceClaimsIn)
	return needs
}

type label struct{ key, value string }

// A catalog is Objects with their indexes. Clones share it.
type catalog struct {
	Objects
	order          []string
	hostsByName    map[string]*host
	residentsByUID map[types.UID]*Resident
	// These have under the zero label what no one label finds.
	residentsByLabel func() map[label][]*Resident
	repellersByLabel map[label][]*Resident
	namespaceLabels  map[string]labels.Set
	lowestPriority   int32
	storage          *storageIndex
}

func newCatalog(o Objects) *catalog {
	c := &catalog{
		Objects: o, hostsByName: map[string]*host{}, residentsByUID: make(map[types.UID]*Resident, len(o.Residents)),
		repellersByLabel: map[label][]*Resident{}, namespaceLabels: map[string]labels.Set{},
		lowestPriority: math.MaxInt32, storage: newStorageIndex(o.Storage),
	}
	for _, node := range o.Nodes {
		c.hostsByName[node.Name] = newHost(node, c.storage.limitsOf(node.Name))
	}
	for _, r := range o.Residents {
		if h := c.hostsByName[r.Node]; h != nil {
			h.take(r)
			c.file(r)
		}
	}
	for _, namespace := range o.Namespaces {
		c.namespaceLabels[namespace.Name] = namespace.Labels
	}
	c.order = slices.SortedFunc(maps.Keys(c.hostsByName), func(a, b string) int {
		free := func(name string) int64 { return c.hostsByName[name].free[corev1.ResourceMemory] }
		return cmp.Or(cmp.Compare(free(b), free(a)), cmp.Compare(a, b))
	})
	c.residentsByLabel = sync.OnceValue(func() map[label][]*Resident {
		byLabel := map[label][]*Resident{}
		for _, r := range c.residentsByUID {
			byLabel[label{}] = append(byLabel[label{}], r)
			for key, value := range r.Labels {
				byLabel[label{key, value}] = append(byLabel[label{key, value}], r)
			}
		}
		return byLabel
	})
	return c
}

func (c *catalog) file(r *Resident) {
	c.residentsByUID[r.UID], c.lowestPriority = r, min(c.lowestPriority, r.priority)
	for _, t := range r.repels {
		c.repellersByLabel[t.index()] = append(c.repellersByLabel[t.index()], r)
	}
}

func (t term) index() label { return append(requiredLabels(t.pods), label{})[0] }

func newHost(node *corev1.Node, volumeLimits map[string]int) *host {
	h := &host{node: node, isLeaving: isMarked(node), free: map[corev1.ResourceName]int64{}, volumeLimits: volumeLimits}
	for _, a := range amountsOf(node.Status.Allocatable) {
		h.free[a.name] = a.value
	}
	return h
}

// requiredLabels are those that every pod has which the selector picks.
func requiredLabels(selector labels.Selector) (required []label) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		values := r.ValuesUnsorted()
		if (r.Operator() == selection.Equals || r.Operator() == selection.In) && len(values) == 1 {
			required = append(required, label{r.Key(), values[0]})
		}
	}
	return required
}

// An arrival is a pod that a cluster has added, and those before it with the same label. Clones share them.
type arrival struct {
	*Resident
	earlier *arrival
}

// arrivals index the pods that the catalog lacks as it does its own. Without that, a forecast's time would grow with
// the square of the pods that it moves.
type arrivals map[label]*arrival

func (a arrivals) note(l label, r *Resident) { a[l] = &arrival{r, a[l]} }

// after appends those with the label to a list, which it leaves as it is.
func (a arrivals) after(catalogued []*Resident, l label) []*Resident {
	all := slices.Clip(catalogued)
	for next := a[l]; next != nil; next = next.earlier {
		all = append(all, next.Resident)
	}
	return all
}

// current leaves out the pods that have gone, or moved, since they were indexed.
func (c *Cluster) current(indexed []*Resident, keep func(*Resident) bool) (found []*Resident) {
	for _, r := range indexed {
		if now, isMoved := c.moved[r.UID]; (!isMoved || now == r) && keep(r) {
			found = append(found, r)
		}
	}
	return found
}

// candidates leaves out most of the pods that the selector does not pick.
func (c *Cluster) candidates(selector labels.Selector) []*Resident {
	byLabel, rarest := c.residentsByLabel(), label{}
	for _, l := range requiredLabels(selector) {
		if len(byLabel[l]) <= len(byLabel[rarest]) {
			rarest = l
		}
	}
	return c.arrived.after(byLabel[rarest], rarest)
}

// Selected lists the pods of a namespace that a selector picks.
func (c *Cluster) Selected(namespace string, selector labels.Selector) []*Resident {
	return c.current(c.candidates(selector), func(r *Resident) bool {
		return r.Namespace == namespace && selector.Matches(labels.Set(r.Labels))
	})
}
