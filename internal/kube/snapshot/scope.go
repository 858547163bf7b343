package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/lifeboat-k8s/lifeboat/internal/plan"
)

const (
	// mostValues keeps a selector within what proxies take for a URL.
	mostValues = 256
	// mostParts is where one watch of the whole namespace becomes cheaper.
	mostParts = 16
)

// A scope is the pods of a namespace that are read: those that are to move, and all on which their steps depend.
// It only grows. Without one, each of many invocations would list and watch the whole of a large namespace.
type scope struct {
	isWhole bool
	// values are the labels that it covers, by key. Those in unread are in no part yet.
	values, unread map[string]sets.Set[string]
	parts          []part
}

// A part is what one informer reads: the objects that have one of the values, or all if there is no key.
type part struct {
	key    string
	values sets.Set[string]
}

func (p part) options() metav1.ListOptions {
	if p.key == "" || p.values.Len() > mostValues {
		return metav1.ListOptions{LabelSelector: p.key}
	}
	return metav1.ListOptions{LabelSelector: fmt.Sprintf("%s in (%s)", p.key, strings.Join(sets.List(p.values), ","))}
}

func (p part) picks(o metav1.Object) bool {
	value, found := o.GetLabels()[p.key]
	return p.key == "" || found && p.values.Has(value)
}

// cover widens the scope to all that one of a pod's selectors picks. A nil selector is an unknown one.
func (s *scope) cover(pod *corev1.Pod, selector *metav1.LabelSelector) {
	// Nearly all selectors end here, in every pass.
	for key, values := range s.values {
		if selector != nil && selector.MatchLabels[key] != "" && values.Has(selector.MatchLabels[key]) {
			return
		}
	}
	required := requirementsOf(selector)
	isCovered := func(r metav1.LabelSelectorRequirement) bool { return s.values[r.Key].HasAll(r.Values...) }
	if s.isWhole || slices.ContainsFunc(required, isCovered) {
		return
	}
	if s.isWhole = len(required) == 0; s.isWhole {
		return
	}
	r := narrowest(pod, required)
	s.values[r.Key], s.unread[r.Key] = withValues(s.values[r.Key], r.Values), withValues(s.unread[r.Key], r.Values)
}

func narrowest(pod *corev1.Pod, required []metav1.LabelSelectorRequirement) metav1.LabelSelectorRequirement {
	return slices.MaxFunc(required, func(a, b metav1.LabelSelectorRequirement) int {
		return cmp.Or(cmp.Compare(narrowness(pod, a), narrowness(pod, b)), cmp.Compare(a.Key, b.Key))
	})
}

// partWith is the index of the first part that has all that a covered selector picks. That may take the whole.
func (s *scope) partWith(selector *metav1.LabelSelector) (int, part) {
	parts := s.toRead()
	if i := slices.IndexFunc(parts, func(p part) bool { return p.hasAll(selector) }); i >= 0 {
		return i, parts[i]
	}
	s.isWhole = true
	return 0, part{}
}

func (p part) hasAll(selector *metav1.LabelSelector) bool {
	return p.key == "" || slices.ContainsFunc(requirementsOf(selector), func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == p.key && p.values.HasAll(r.Values...)
	})
}

func withValues(set sets.Set[string], values []string) sets.Set[string] {
	if set == nil {
		return sets.New(values...)
	}
	return set.Insert(values...)
}

// requirementsOf has those that name their values, of the labels that a pod keeps and shares with its siblings.
func requirementsOf(selector *metav1.LabelSelector) []metav1.LabelSelectorRequirement {
	if selector == nil {
		return nil
	}
	required := slices.Clone(selector.MatchExpressions)
	for key, value := range selector.MatchLabels {
		required = append(required,
			metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	return slices.DeleteFunc(required, func(r metav1.LabelSelectorRequirement) bool {
		return r.Operator != metav1.LabelSelectorOpIn || slices.Contains([]string{
			plan.HashLabel, plan.RolloutHashLabel,
			appsv1.StatefulSetRevisionLabel, appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel,
		}, r.Key)
	})
}

// appLabels are how pods and their workloads commonly say which application they are.
var appLabels = []string{"app.kubernetes.io/name", "app", "k8s-app"}

// narrowness guesses which label picks the fewest pods: that of the application, or else the one that is most of
// the workload's name. A wrong guess only reads more.
func narrowness(pod *corev1.Pod, r metav1.LabelSelectorRequirement) int {
	const aboveAnyName = 1000
	if i := slices.Index(appLabels, r.Key); i >= 0 {
		return aboveAnyName - i
	}
	if len(r.Values) == 1 && strings.Contains(cmp.Or(pod.GenerateName, pod.Name), r.Values[0]) {
		return len(r.Values[0])
	}
	return 0
}

// toRead puts what is new into parts of its own, so that nothing is listed twice.
func (s *scope) toRead() []part {
	for _, key := range slices.Sorted(maps.Keys(s.unread)) {
		for values := range slices.Chunk(sets.List(s.unread[key]), mostValues) {
			s.parts = append(s.parts, part{key, sets.New(values...)})
		}
	}
	clear(s.unread)
	if s.isWhole = s.isWhole || len(s.parts) == 0 || len(s.parts) > mostParts; s.isWhole {
		return []part{{}}
	}
	return s.parts
}
