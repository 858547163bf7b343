package witness

import (
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// endpoints follows where each Service sends traffic, since a pod can be Ready and yet out of its Service.
type endpoints struct {
	seen, present  map[types.UID]*discoveryv1.EndpointSlice
	wanted, fewest map[string]int
	dips           gaps
	lastRouted     map[types.UID]time.Time
}

func newEndpoints(listed []discoveryv1.EndpointSlice) *endpoints {
	e := &endpoints{
		seen: map[types.UID]*discoveryv1.EndpointSlice{}, present: map[types.UID]*discoveryv1.EndpointSlice{},
		wanted: Endpoints(listed), fewest: Endpoints(listed), dips: gaps{open: map[string]time.Time{}},
		lastRouted: map[types.UID]time.Time{},
	}
	for i, slice := range listed {
		e.seen[slice.UID], e.present[slice.UID] = &listed[i], &listed[i]
	}
	return e
}

func (e *endpoints) record(slice *discoveryv1.EndpointSlice, deleted bool, now time.Time) {
	if before := e.present[slice.UID]; before != nil {
		for pod := range routedBy(before) {
			e.lastRouted[pod] = now
		}
	}
	e.seen[slice.UID], e.present[slice.UID] = slice, slice
	if deleted {
		delete(e.present, slice.UID)
	}
	var all []discoveryv1.EndpointSlice
	for _, other := range e.present {
		all = append(all, *other)
	}
	service := slice.Labels[discoveryv1.LabelServiceName]
	ready := Endpoints(all)[service]
	e.fewest[service] = min(e.fewest[service], ready)
	e.dips.update(service, ready < e.wanted[service], now)
}

func (e *endpoints) hasSeen(listed []discoveryv1.EndpointSlice) bool {
	return !slices.ContainsFunc(listed, func(slice discoveryv1.EndpointSlice) bool {
		return e.seen[slice.UID] == nil || revision(e.seen[slice.UID].ResourceVersion) < revision(slice.ResourceVersion)
	})
}

// Endpoints counts the pods that each Service sends traffic to. For a moment, one can be in two slices.
func Endpoints(all []discoveryv1.EndpointSlice) map[string]int {
	counts, counted := map[string]int{}, sets.New[[2]string]()
	for _, slice := range all {
		service := slice.Labels[discoveryv1.LabelServiceName]
		for pod := range routedBy(&slice) {
			if key := [2]string{service, string(pod)}; !counted.Has(key) {
				counted.Insert(key)
				counts[service]++
			}
		}
	}
	return counts
}

func routedBy(slice *discoveryv1.EndpointSlice) sets.Set[types.UID] {
	pods := sets.New[types.UID]()
	for _, endpoint := range slice.Endpoints {
		if endpoint.TargetRef != nil && ptr.Deref(endpoint.Conditions.Ready, true) {
			pods.Insert(endpoint.TargetRef.UID)
		}
	}
	return pods
}
