package evacuate

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// mostValues keeps a selector within what proxies take for a URL. Past it, narrowing would save little.
const mostValues = 256

// appLabels are how pods and their workloads commonly say which application they are.
var appLabels = []string{"app.kubernetes.io/name", "app", "k8s-app"}

// A scope is the part of a namespace that a survey reads: the applications that have a pod to move. Its zero value is all of it.
// Without one, each of many invocations would list and watch the whole of a large namespace.
type scope struct {
	key    string
	values sets.Set[string]
	// options select by the above.
	options metav1.ListOptions
}

func oneOf(key string, values sets.Set[string]) metav1.ListOptions {
	if values.Len() > mostValues {
		return metav1.ListOptions{LabelSelector: key}
	}
	return metav1.ListOptions{LabelSelector: fmt.Sprintf("%s in (%s)", key, strings.Join(sets.List(values), ","))}
}

// scopeOf is the narrowest that has the pods, if they have a label in common and their workloads are of kinds that are read.
func scopeOf(pods []*corev1.Pod) scope {
	for _, key := range appLabels {
		values := sets.New[string]()
		for _, pod := range pods {
			if values.Insert(pod.Labels[key]); hashOf(pod) == "" && !controlledBy(pod, "StatefulSet") {
				return scope{}
			}
		}
		if !values.Has("") && values.Len() > 0 && values.Len() <= mostValues {
			return scope{key, values, oneOf(key, values)}
		}
	}
	return scope{}
}

func (s scope) has(labels map[string]string) bool { return s.key == "" || s.values.Has(labels[s.key]) }

// isWholeIn is whether a survey of the scope says of its pods all that one of the namespace would:
// every workload was found, and no workload, budget or placement rule can have a pod outside.
func (s scope) isWholeIn(found *survey) bool {
	if s.key == "" {
		return true
	}
	confines := func(selector *metav1.LabelSelector) bool { return selector != nil && s.has(selector.MatchLabels) }
	for uid, pod := range found.pods {
		selectors := append(placementSelectors(pod), found.workloads[uid].selector)
		for _, b := range found.covering(pod) {
			selectors = append(selectors, b.spec.Selector)
		}
		if slices.ContainsFunc(selectors, func(selector *metav1.LabelSelector) bool { return !confines(selector) }) {
			return false
		}
	}
	return true
}

// scopes only ever widen.
type scopes struct {
	mu sync.Mutex
	// A namespace that has no entry has had no pod to move.
	byNamespace map[string]scope
}

// include widens each namespace's scope to the pods that are to move.
func (s *scopes) include(pods []*corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	outside := map[string][]*corev1.Pod{}
	for _, pod := range pods {
		if known, ok := s.byNamespace[pod.Namespace]; (!ok || !known.has(pod.Labels)) && (Policy{}).whyLeave(pod) == "" && !isTerminating(pod) {
			outside[pod.Namespace] = append(outside[pod.Namespace], pod)
		}
	}
	for namespace, pods := range outside {
		if known, ok := s.byNamespace[namespace]; ok {
			s.byNamespace[namespace] = known.union(scopeOf(pods))
		} else {
			s.byNamespace[namespace] = scopeOf(pods)
		}
	}
}

func (s scope) union(other scope) scope {
	if values := s.values.Union(other.values); s.key == other.key && values.Len() <= mostValues {
		return scope{s.key, values, oneOf(s.key, values)}
	}
	return scope{}
}

func (s *scopes) of(namespace string) scope {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byNamespace[namespace]
}

func (s *scopes) giveUp(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byNamespace[namespace] = scope{}
}
