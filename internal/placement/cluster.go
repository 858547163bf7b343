package placement

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/lifeboat-k8s/lifeboat/internal/kube/mark"
)

// A Cluster can be changed, and cheaply cloned: it keeps only how it differs from the objects that it was made of.
type Cluster struct {
	*catalog
	// changed is by name, and nil for a node that has gone. added names the new nodes.
	changed map[string]*host
	added   []string
	// moved is nil for a pod that has gone.
	moved                     map[types.UID]*Resident
	arrived, arrivedRepellers arrivals
}

// A host is a node and its pods. It is never changed once another cluster may have it.
type host struct {
	node      *corev1.Node
	isLeaving bool
	residents []*Resident
	free      map[corev1.ResourceName]int64
	// volumeLimits are by driver.
	volumeLimits map[string]int
}

// New does not copy the objects, which must not be changed afterwards.
func New(objects Objects) *Cluster {
	return &Cluster{
		catalog: newCatalog(objects), changed: map[string]*host{}, moved: map[types.UID]*Resident{},
		arrived: arrivals{}, arrivedRepellers: arrivals{},
	}
}

// Clone may be called by several goroutines at once.
func (c *Cluster) Clone() *Cluster {
	return &Cluster{
		c.catalog, maps.Clone(c.changed), slices.Clone(c.added), maps.Clone(c.moved),
		maps.Clone(c.arrived), maps.Clone(c.arrivedRepellers),
	}
}

func isMarked(node *corev1.Node) bool { return mark.StageOf(node) != "" }

// hosts has the emptiest first, so that most searches end at once.
func (c *Cluster) hosts(yield func(*host) bool) {
	for _, names := range [][]string{c.added, c.order} {
		for _, name := range names {
			if h := c.host(name); h != nil && !yield(h) {
				return
			}
		}
	}
}

func (c *Cluster) host(name string) *host {
	if h, isChanged := c.changed[name]; isChanged {
		return h
	}
	return c.hostsByName[name]
}

func (c *Cluster) resident(uid types.UID) *Resident {
	if r, isMoved := c.moved[uid]; isMoved {
		return r
	}
	return c.residentsByUID[uid]
}

// edit reports whether there is such a node.
func (c *Cluster) edit(name string, change func(*host)) bool {
	h := c.host(name)
	if h != nil {
		edited := *h
		edited.residents, edited.free = slices.Clone(h.residents), maps.Clone(h.free)
		change(&edited)
		c.changed[name] = &edited
	}
	return h != nil
}

// Update has the pod as it is now, which may be gone.
func (c *Cluster) Update(pod *corev1.Pod) {
	if c.Remove(pod.UID); ResidentOf(pod) != nil {
		c.add(ResidentOf(pod))
	}
}

// add takes a copy, by which the indexes tell a pod that has come back from its earlier self.
func (c *Cluster) add(original *Resident) {
	r := new(*original)
	if !c.edit(r.Node, func(h *host) { h.take(r) }) {
		return
	}
	c.moved[r.UID] = r
	c.arrived.note(label{}, r)
	for key, value := range r.Labels {
		c.arrived.note(label{key, value}, r)
	}
	for _, t := range r.repels {
		c.arrivedRepellers.note(t.index(), r)
	}
}

func (h *host) take(r *Resident) {
	h.residents = append(h.residents, r)
	for _, a := range r.requests {
		h.free[a.name] -= a.value
	}
}

// Remove takes a pod off its node.
func (c *Cluster) Remove(uid types.UID) {
	r := c.resident(uid)
	if r == nil {
		return
	}
	c.moved[uid] = nil
	c.edit(r.Node, func(h *host) {
		h.residents = slices.DeleteFunc(h.residents, func(other *Resident) bool { return other == r })
		for _, a := range r.requests {
			h.free[a.name] += a.value
		}
	})
}

// RemoveAll takes away the pods of a namespace that a selector picks.
func (c *Cluster) RemoveAll(namespace string, selector labels.Selector) {
	for _, r := range c.Selected(namespace, selector) {
		c.Remove(r.UID)
	}
}

func (c *Cluster) without(pods []types.UID) *Cluster {
	c = c.Clone()
	for _, uid := range pods {
		c.Remove(uid)
	}
	return c
}

// cordonTaint is what Kubernetes adds to a node that is cordoned.
var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// Close has a drain begin on the node, unless one has.
func (c *Cluster) Close(name string) {
	if h := c.host(name); h == nil || h.isLeaving {
		return
	}
	c.edit(name, func(h *host) {
		h.node, h.isLeaving = h.node.DeepCopy(), true
		mark.Cordon(mark.Draining, time.Time{})(h.node)
		h.node.Spec.Taints = append(h.node.Spec.Taints, cordonTaint)
	})
}

// Afterwards is the cluster once its leaving nodes have gone. Those that are named have left a fresh copy in their
// place, with the same labels, no taint, and the pods that every node has.
func (c *Cluster) Afterwards(renewed ...string) *Cluster {
	after := c.Clone()
	for h := range c.hosts {
		if !h.isLeaving {
			continue
		}
		for _, r := range h.residents {
			after.moved[r.UID] = nil
		}
		if after.changed[h.node.Name] = nil; slices.Contains(renewed, h.node.Name) {
			after.addCopy(h)
		}
	}
	return after
}

func (c *Cluster) addCopy(old *host) {
	node := &corev1.Node{Status: old.node.Status}
	node.Name, node.Labels = "next/"+old.node.Name, map[string]string{}
	for key, value := range old.node.Labels {
		if node.Labels[key] = value; value == old.node.Name || value == old.node.Labels[corev1.LabelHostname] {
			node.Labels[key] = node.Name
		}
	}
	delete(node.Labels, mark.Leaving)
	c.changed[node.Name], c.added = newHost(node, old.volumeLimits), append(c.added, node.Name)
	for _, r := range old.residents {
		if twin := *r; r.comesWithNode {
			twin.UID, twin.Node = SuccessorOf(r.UID, 0), node.Name
			c.add(&twin)
		}
	}
}

// SuccessorOf is a UID for the nth pod that takes the place of another.
func SuccessorOf(uid types.UID, n int) types.UID { return uid + types.UID("/"+strconv.Itoa(n)) }

func predecessorOf(uid types.UID) types.UID {
	first, _, _ := strings.Cut(string(uid), "/")
	return types.UID(first)
}
